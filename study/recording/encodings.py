"""Which models made a study's features, and whether they are still the same."""

from collections.abc import Mapping, Sequence

from analysis import records
from study.planning.data import CellData
from trainables import encoders
from trainables.data.pool import Pool
from trainables.errors import InputError


def record_encodings(
    data: Sequence[CellData], earlier: Sequence[records.Encoding]
) -> list[records.Encoding]:
    """Of the models on this machine. A model that is not keeps its `earlier` record."""
    known = {
        record.name: record
        for encoding in earlier
        for record in (encoding.image_encoder, encoding.text_encoder)
        if record
    }
    names = {name for each in data for name in (each.keys.image_encoder, each.keys.text_encoder)}
    found = {
        name: current_record(known.get(name) or records.EncoderRecord(name=name)) for name in names
    }
    return [
        records.Encoding(
            dataset=each.dataset,
            encoder=each.encoder,
            keys=each.keys.model_dump(mode="json"),
            image_encoder=None if each.own_features else found[each.keys.image_encoder],
            text_encoder=None if each.own_text_features else found[each.keys.text_encoder],
            pixel_range=each.pool.pixel_range if isinstance(each.pool, Pool) else None,
        )
        for each in {(each.dataset, each.encoder): each for each in data}.values()
    ]


def current_record(
    earlier: records.EncoderRecord, folders_too: bool = False
) -> records.EncoderRecord:
    """It refuses a model whose weights have changed.

    A folder's content is part of a trial's key, so a study simply runs again with a changed one.
    """
    now = encoders.model_state(earlier.name)
    if now is None:
        return earlier
    if earlier.checksum not in (None, now.checksum) and (folders_too or now.revision):
        was = f" (revision {earlier.revision}, now {now.revision})" if now.revision else ""
        raise InputError(
            f"The encoder {earlier.name} has changed since the study used it{was}, so its features "
            "would not match the stored results. Put the earlier model back, or run the study "
            "anew with another --out."
        )
    return records.EncoderRecord(name=earlier.name, revision=now.revision, checksum=now.checksum)


def require_unchanged(
    record: records.EncoderRecord,
    encoding: encoders.ImageEncoding | encoders.TextEncoding,
    versions: Mapping[str, str],
    progress: encoders.OnProgress,
) -> None:
    """Refuse an encoder whose features are not those that a trial of these `versions` was given."""
    if isinstance(encoding, encoders.ImageEncoding):
        encoders.fetch(encoding.name, "images", progress)
        what, now = "images", encoders.image_version(encoding)
    else:
        encoders.fetch(encoding.name, "text", progress)
        what, now = "text", encoders.text_version(encoding)
    current_record(record, folders_too=True)
    if (was := versions.get(f"encoding {what} with {encoding.name}", "1")) != now:
        raise InputError(
            f"Encoding {what} with {encoding.name} has changed since this model was trained "
            f"(version {was}, now {now}). Run the study again, and it will train the model anew."
        )
