"""Trials on Ray Tune: sending them out, and what to do about one that hangs or kills its worker."""
