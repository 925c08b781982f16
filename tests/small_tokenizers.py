"""A small tokenizer of every family, made offline from a few sentences."""

import io
import json
from pathlib import Path

import sentencepiece
import transformers
from families import stock_model
from tokenizers import ByteLevelBPETokenizer

SENTENCES = [
    "The beekeeper's well-worn file isn't here!",
    "Owls hunt mice, and the ferry is late again.",
    "Eulen jagen Mäuse, und die Fähre kommt wieder zu spät.",
    "Die Feile des Imkers ist nicht hier (seit 3,5 Tagen).",
    "猫头鹰捕食老鼠。渡轮又晚点了。",
]
FAMILIES = ("t5", "marian", "marian-two-vocabularies", "bart", "mbart", "m2m100", "nllb")


def _sentencepiece(path, sentences):
    model = io.BytesIO()
    options = {"vocab_size": 80, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(sentences * 3), model_writer=model, **options)
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(processor.id_to_piece(i), processor.get_score(i)) for i in range(3, len(processor))]


def _vocabulary(path, specials, pieces):
    path.write_text(json.dumps({piece: i for i, piece in enumerate([*specials, *(piece for piece, _ in pieces)])}))
    return str(path)


def small_tokenizer(family, folder):
    folder = Path(folder)
    model = str(folder / "source.spm")
    pieces = _sentencepiece(Path(model), SENTENCES)
    fairseq = ["<s>", "<pad>", "</s>", "<unk>"]
    if family == "t5":
        return transformers.T5Tokenizer([(name, 0.0) for name in ("<pad>", "</s>", "<unk>")] + pieces, extra_ids=0)
    if family == "mbart":
        return transformers.MBartTokenizer([(name, 0.0) for name in fairseq] + pieces)
    if family == "m2m100":
        return transformers.M2M100Tokenizer(_vocabulary(folder / "vocab.json", fairseq, pieces), model)
    if family == "nllb":
        letters = sorted({"▁", *"".join(SENTENCES).replace(" ", "")})
        vocabulary = {name: i for i, name in enumerate([*fairseq, *letters, "he", "▁t"])}
        return transformers.NllbTokenizer(vocabulary, [("h", "e"), ("▁", "t")])
    if family == "bart":
        learner = ByteLevelBPETokenizer()
        learner.train_from_iterator(SENTENCES * 3, 320, special_tokens=[*fairseq, "<mask>"], show_progress=False)
        learned = json.loads(learner.to_str())["model"]
        return transformers.BartTokenizer(learned["vocab"], [*map(tuple, learned["merges"])])
    specials = ["</s>", "<unk>", "<pad>"]
    vocabulary = _vocabulary(folder / "vocab.json", specials, pieces)
    if family == "marian":
        return transformers.MarianTokenizer(model, model, vocabulary)
    target_pieces = _sentencepiece(folder / "target.spm", SENTENCES[2:])
    target_vocabulary = _vocabulary(folder / "target.json", specials, target_pieces)
    return transformers.MarianTokenizer(
        model, str(folder / "target.spm"), vocabulary, target_vocabulary, separate_vocabs=True
    )


def save_small_base(family, folder):
    folder.mkdir()
    tokenizer = small_tokenizer("nllb" if family == "m2m100" else family, folder)
    ids = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": tokenizer.eos_token_id}
    model = stock_model(family, vocab_size=max(tokenizer.get_vocab().values()) + 1, **ids)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
