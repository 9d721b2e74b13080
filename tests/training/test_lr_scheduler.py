import pytest

from mxnet.lr_scheduler import CosineScheduler, FactorScheduler, MultiFactorScheduler, PolyScheduler

SCHEDULES = [
    (lambda: FactorScheduler(2, 0.5, 1.5, base_lr=8), [8, 8, 8, 4, 4, 2, 2, 1.5]),
    (lambda: MultiFactorScheduler([1, 4], 0.5, base_lr=8), [8, 8, 4, 4, 4, 2, 2]),
    (lambda: PolyScheduler(4, base_lr=17, final_lr=1), [17, 10, 5, 2, 1, 1]),
    (lambda: CosineScheduler(5, base_lr=4, warmup_steps=2, warmup_begin_lr=1), [1, 2.5, 4, 3, 1, 0, 0]),
    (
        lambda: FactorScheduler(9, base_lr=4, warmup_steps=2, warmup_begin_lr=1, warmup_mode="constant"),
        [1, 1, 4],
    ),
]


@pytest.mark.parametrize(("make", "rates"), SCHEDULES)
def test_rates_in_sequence_and_after_resuming(make, rates):
    assert list(map(make(), range(len(rates)))) == pytest.approx(rates)
    assert [make()(update) for update in range(len(rates))] == pytest.approx(rates)


@pytest.mark.parametrize(
    ("make", "argument"),
    [
        (lambda: FactorScheduler(0), "step"),
        (lambda: FactorScheduler(1, 2), "factor"),
        (lambda: MultiFactorScheduler([3, 3]), "step"),
        (lambda: PolyScheduler(0), "max_update"),
        (lambda: CosineScheduler(5, warmup_begin_lr=1), "warmup_begin_lr"),
        (lambda: CosineScheduler(5, warmup_mode="cubic"), "warmup_mode"),
    ],
)
def test_bad_arguments(make, argument):
    with pytest.raises(ValueError, match=argument):
        make()
