import os
import signal

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"

# A background job starts with Ctrl-C ignored, and passes that on to its children.
signal.signal(signal.SIGINT, signal.default_int_handler)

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
