"""Descriptions as methods meet them: ablations, the vocabulary and word vectors."""
