"""Tiny models with random weights, saved as folders that load like the real ones."""

import torch
import transformers as tf

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] a red green blue bird with head and belly view"
_SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
_TEXT = {**_SIZES, "intermediate_size": 8, "vocab_size": 15, "max_position_embeddings": 12}
_VISION = {**_SIZES, "intermediate_size": 8, "image_size": 32, "patch_size": 8}
_TOWERS = {
    "text_config": {**_TEXT, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3},
    "vision_config": _VISION,
}
_MODELS = {
    "bert": lambda: tf.BertModel(tf.BertConfig(**_TEXT)),
    "resnet": lambda: tf.ResNetForImageClassification(
        tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12, 16], depths=[1, 1, 1])
    ),
    "vit": lambda: tf.ViTForImageClassification(tf.ViTConfig(**_VISION)),
    "dinov2": lambda: tf.Dinov2Model(tf.Dinov2Config(**_SIZES, image_size=32, patch_size=8)),
    "clip": lambda: tf.CLIPModel(tf.CLIPConfig(**_TOWERS, projection_dim=6)),
    "siglip": lambda: tf.SiglipModel(tf.SiglipConfig(**_TOWERS)),
}


def write_model(folder, kind, seed=0):
    """Saves the model with its preprocessing, and returns its name as an encoder."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        _MODELS[kind]().save_pretrained(folder)
    if kind != "bert":
        tf.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
    if kind in ("bert", "clip", "siglip"):
        vocabulary = {word: number for number, word in enumerate(WORDS.split())}
        tf.BertTokenizer(vocab=vocabulary, do_lower_case=kind != "siglip").save_pretrained(folder)
    return str(folder)
