"""A sentence's attempts: each search's result as text, and further searches if it has a fault."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from ..modeling.backend import Backend
from ..modeling.decoding import Hypothesis
from ..modeling.reliance import blind_score
from ..modeling.search_settings import SearchSettings
from ..tokenization.languages import LanguagePair
from ..translation import Translation
from . import loops
from .faults import Fault, copied_share, find_fault, stops_at_ordinal

CAPPED = "The translation reached its length limit and may be incomplete."
LOOPED = "The model repeated itself. The repeats were cut, and the translation may be incomplete."
INVENTED = "The translation owes little to its source, and may be invented."

# A model that ignored a sentence most often reads it as a line of dialogue or a quotation.
# Each form has the pattern of what it adds to the translation.
_FORMS = {
    "- {}": re.compile(r"^[-–—](?!\d)\s*"),
    "“{}”": re.compile(r'^["„“«»「]\s*|\s*["“”«»」](?=[.!?。]?$)|\s»|["„“”«»「」]'),
}
# A copy may be right, as of text in the target language, so only a very different retry replaces one.
_MOST_COPIED_IN_RETRY = 0.5


@dataclass
class Job:
    sentence: str
    source: list[int]
    domain: int
    is_retry: bool = False
    added: re.Pattern[str] | None = None


class Attempt(NamedTuple):
    candidates: list[Translation]
    fault: Fault  # Of the best one.
    length: int  # Its tokens.


Attempter = Callable[[list[Job], SearchSettings], list[Attempt]]


@dataclass
class Attempts:
    pair: LanguagePair
    max_source_tokens: int
    clean_up_spaces: bool

    def judge(self, backend: Backend | None, settings: SearchSettings, job: Job, found: list[Hypothesis]) -> Attempt:
        """Without a back end, as after stock `generate`, an invention goes unnoticed."""
        blank = self.pair.frame([]) or settings.ends[:1]  # Some tokenizers add no token of their own.
        inputs = job.source, blank, found[0].tokens, settings, job.domain
        fault = find_fault(found[0], job.source, settings, partial(blind_score, backend, *inputs) if backend else None)
        candidates = [self._translation(job, hypothesis) for hypothesis in found]
        if fault is Fault.INVENTED:
            candidates[0].warnings.append(INVENTED)
        copied = copied_share(job.sentence, candidates[0].text)
        if copied == 1 or (job.is_retry and copied > _MOST_COPIED_IN_RETRY):
            fault = max(fault, Fault.COPIED)
        if stops_at_ordinal(job.sentence, candidates[0].text):
            fault = max(fault, Fault.STOPPED)
        return Attempt(candidates, fault, len(found[0].tokens))

    def _translation(self, job: Job, hypothesis: Hypothesis) -> Translation:
        cut = loops.cut_loops(hypothesis.tokens, job.source)
        text = self.pair.decode(cut or hypothesis.tokens, self.clean_up_spaces)
        score = None if math.isnan(hypothesis.score) else hypothesis.score
        warnings = [LOOPED] if cut else [CAPPED] if hypothesis.capped else []
        return Translation(job.added.sub("", text) if job.added else text, score, warnings=warnings)

    def improve(
        self, jobs: list[Job], first: list[Attempt], settings: SearchSettings, attempt: Attempter
    ) -> list[Attempt]:
        """Each job's earliest attempt among those with the mildest fault."""
        best, plain = [*first], replace(settings, num_segments=1)

        def at_least(fault: Fault) -> dict[int, Job]:
            return {row: replace(jobs[row], is_retry=True) for row, one in enumerate(best) if one.fault >= fault}

        def consider(row: int, new: Attempt) -> None:
            if new.candidates[0].text and new.fault < best[row].fault:
                best[row] = new

        def retry(again: dict[int, Job], chosen: SearchSettings) -> None:
            for row, new in zip(again, attempt([*again.values()], chosen) if again else (), strict=True):
                consider(row, new)

        # Beams copy and invent more than a greedy search does.
        greedy = replace(plain, num_beams=1) if settings.num_return_sequences == 1 else plain
        for row, one in enumerate(first):
            if one.fault is Fault.STOPPED and greedy.num_beams == 1:
                [own] = [one] if greedy == settings else attempt([jobs[row]], greedy)
                consider(row, _continued(jobs[row], own, greedy, attempt))
        if greedy.num_beams < settings.num_beams:
            retry(at_least(Fault.COPIED), greedy)
        for form in _FORMS:
            formed = {row: self._in_form(job, form) for row, job in at_least(Fault.COPIED).items()}
            retry({row: job for row, job in formed.items() if job}, greedy)
        # Forbidding repeats would lose words from a source that has them.
        again = {row: job for row, job in at_least(Fault.INVENTED).items() if loops.most_repeats(job.source) < 3}
        retry(again, replace(plain, num_beams=max(plain.num_beams, 4), no_repeat_ngram_size=4))
        return best

    def _in_form(self, job: Job, form: str) -> Job | None:
        """None if the sentence has such marks of its own, or the model could not read the result."""
        marks, pieces = self.pair.pieces([form.format(""), form.format(job.sentence)])
        is_readable = self.pair.tokenizer.unk_token_id not in marks and len(pieces) <= self.max_source_tokens
        if not is_readable or _FORMS[form].search(job.sentence):
            return None
        return replace(job, source=self.pair.frame(pieces), added=_FORMS[form])


def _continued(job: Job, own: Attempt, greedy: SearchSettings, attempt: Attempter) -> Attempt:
    """Makes a greedy search write on past its ordinal. Made longer, any other wording would gain an invention."""
    if own.fault is not Fault.STOPPED:
        return own
    [longer] = attempt([job], replace(greedy, min_tokens=own.length + 1))
    return longer if longer.candidates[0].text.startswith(own.candidates[0].text) else own
