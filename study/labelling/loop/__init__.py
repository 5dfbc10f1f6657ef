"""The command's loop over a folder of photos: suggest, label, correct, audit and sort."""
