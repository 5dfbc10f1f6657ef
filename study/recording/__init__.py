"""What a run writes to the study's folder: the manifest, its data cards and the trial folders."""
