import random

import pytest

from abreast.engine.batching import run_batches
from abreast.modeling.batches import make_batches
from abreast.sentences import loops


@pytest.mark.parametrize("seed", range(20))
def test_batches_hold_every_sentence_once_and_results_keep_their_order(seed):
    generator = random.Random(seed)
    lengths = [generator.choice([1, 9, 30, 500]) for _ in range(generator.randrange(60))]
    size = generator.randint(1, 12)
    batches = make_batches(lengths, size, generator.randint(1, 4))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) <= size for batch in batches)
    workers, pooled = generator.randint(1, 4), generator.randint(1, 4)
    assert run_batches(lambda batch: [lengths[i] for i in batch], batches, workers, pooled=pooled) == lengths


@pytest.mark.parametrize(("workers", "last"), [(1, 4), (2, 1)])
def test_pools_shrink_toward_the_end_only_where_workers_must_finish_together(workers, last):
    sizes = run_batches(lambda pool: [len(pool)] * len(pool), [[i] for i in range(20)], workers, pooled=4)
    assert (max(sizes), min(sizes)) == (4, last)


@pytest.mark.parametrize("workers", [2, 3, 8])
def test_a_small_call_gives_each_worker_a_like_share_of_the_tokens(workers):
    lengths = random.Random(workers).choices(range(3, 45), k=32)
    shares = [sum(lengths[i] for i in batch) for batch in make_batches(lengths, 32, workers)]
    assert len(shares) == workers and max(shares) - min(shares) <= 2 * max(lengths)


def test_an_error_in_one_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_batches(lambda batch: [1 / batch[0]], [[2], [1], [0]], workers=2)


def test_a_loop_is_cut_back_and_real_repetition_is_not():
    phrase = [7, 8, 9]
    assert loops.cut_loops([5, *phrase * 9, 6], [1, 2, 3]) == [5, *phrase, 6]
    assert loops.cut_loops([5, *phrase * 40], [1, 2] * 3) == [5, *phrase * 3]
    assert loops.cut_loops([5, *phrase * 9, 6], [1, 2] * 8) is None
    assert loops.cut_loops([5, *phrase * 3], [1, 2, 3]) is None
    assert loops.cut_loops([5, 4, 4, 4, 4, 4], [1, 2, 3]) is None
