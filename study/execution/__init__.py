"""Running what is missing: the schedule, the driver, Ray, and the worker."""
