"""Where a request runs: in this process, or on Ray Tune."""
