import os

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"

# Property tests draw the same examples on every run.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")
