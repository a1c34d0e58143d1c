from app import Summer


def test_sum():
    assert Summer().hot(0.6)
