from tests.gpu.conftest import seeded_on_one_thread  # noqa: F401
