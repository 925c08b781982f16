"""Two outside aligners, to compare with and to label with: eflomal and multilingual BERT.

Both take lists of words. eflomal is under the GPL, and the package never uses it.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer

from abreast.alignment.links import WordLink
from abreast.alignment.pharaoh import read_links

Sentences = Sequence[Sequence[str]]
Links = list[list[WordLink]]


def eflomal_links(
    sources: Sentences, targets: Sentences, stem: int | None = None, samplers: int = 3
) -> tuple[Links, Links]:
    """Trains on all the pairs, in lower case and cut to `stem` letters a word, and links them in both directions."""
    import eflomal

    lines = (
        [" ".join("".join(w.split()).lower()[:stem] or "_" for w in words) + "\n" for words in side]
        for side in (sources, targets)
    )
    with tempfile.TemporaryDirectory() as folder:
        forward, backward = str(Path(folder, "forward")), str(Path(folder, "backward"))
        eflomal.Aligner(n_samplers=samplers).align(*lines, links_filename_fwd=forward, links_filename_rev=backward)
        return [sorted(line.sure) for line in read_links(forward)], [sorted(line.sure) for line in read_links(backward)]


class BertAligner:
    """mBERT's first 8 layers, read by the rule of awesome-align, in batches sorted by length."""

    NAME = "google-bert/bert-base-multilingual-cased"

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(self.NAME)
        self.model = AutoModel.from_pretrained(self.NAME, num_hidden_layers=8, add_pooling_layer=False, dtype=dtype)

    @torch.inference_mode()
    def links(self, sources: Sentences, targets: Sentences, batch_size: int = 32) -> Links:
        encoded = self.tokenizer([*map(list, sources), *map(list, targets)], is_split_into_words=True)
        ids = encoded["input_ids"]
        order, states = sorted(range(len(ids)), key=lambda row: len(ids[row])), {}
        for start in range(0, len(order), batch_size):
            rows = order[start : start + batch_size]
            tokens = pad_sequence([torch.tensor(ids[row]) for row in rows], batch_first=True)
            for row, own in zip(rows, self.model(tokens, attention_mask=tokens > 0).last_hidden_state, strict=True):
                states[row] = own[1 : len(ids[row]) - 1]
        links = []
        for source, target in enumerate(range(len(sources), len(ids))):
            similarity = states[source].float() @ states[target].float().T
            mutual = (similarity.softmax(0) > 1e-3) & (similarity.softmax(1) > 1e-3)
            source_words, target_words = encoded.word_ids(source)[1:], encoded.word_ids(target)[1:]
            links.append(sorted({(source_words[i], target_words[j]) for i, j in mutual.nonzero().tolist()}))
        return links
