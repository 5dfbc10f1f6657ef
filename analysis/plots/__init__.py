"""The figures. Each module turns part of a study into `Plot`s."""
