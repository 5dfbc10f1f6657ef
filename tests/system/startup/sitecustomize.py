"""The system tests start hundreds of interpreters, which import faster with fewer collections."""

import gc

gc.set_threshold(100_000)
