"""What a run says of itself: its plan, its progress, and how long it will take."""
