"""A small sentence encoder and a small CLIP with random weights, and texts for them."""

import json
import random

TOPICS = {
    "owl": "hoot night feather",
    "gull": "sea beach wing",
    "oak": "acorn wood leaf",
    "elm": "bark shade twig",
}
TAXONOMY = {"bird": ["owl", "gull"], "tree": ["oak", "elm"]}
FILLERS = ["the", "a", "big", "small", "old", "new", "near", "far", "saw", "one"]
WORDS = sorted(
    {*" ".join(TOPICS.values()).split(), *TOPICS, *TAXONOMY, *FILLERS, "query"}
)


def labelled_texts(per_class=12, seed=0, classes=TOPICS):
    chance = random.Random(seed)
    return [
        (
            " ".join(
                [*chance.sample(FILLERS, 3), *chance.sample(TOPICS[label].split(), 2)]
            ),
            label,
        )
        for label in classes
        for _ in range(per_class)
    ]


def _tokenizer():
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    vocabulary = {
        word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])
    }
    own = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    own.normalizer, own.pre_tokenizer = (
        normalizers.Lowercase(),
        pre_tokenizers.Whitespace(),
    )
    own.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return PreTrainedTokenizerFast(
        tokenizer_object=own, pad_token="[PAD]", unk_token="[UNK]", model_max_length=24
    )


def tiny_sentence_encoder(folder, pooling="mean", prompt=None, seed=0, width=32):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": width, "intermediate_size": width, "num_attention_heads": 2}
    config = BertConfig(
        vocab_size=len(WORDS) + 4,
        num_hidden_layers=1,
        max_position_embeddings=24,
        **sizes,
    )
    torch.manual_seed(seed)
    model = BertModel(config)
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight)
    model.save_pretrained(folder / "bert")
    _tokenizer().save_pretrained(folder / "bert")
    steps = [
        modules.Transformer(str(folder / "bert")),
        modules.Pooling(width, pooling, include_prompt=False),
        modules.Normalize(),
    ]
    prompts = (
        {"prompts": {"own": prompt}, "default_prompt_name": "own"} if prompt else {}
    )
    SentenceTransformer(modules=steps, device="cpu", **prompts).save(str(folder))
    return str(folder)


def tiny_open_clip(folder):
    import open_clip
    from safetensors.torch import save_file

    tower = {"layers": 1, "width": 64}
    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "patch_size": 8, **tower},
        "text_cfg": {"context_length": 16, "vocab_size": 49408, "heads": 2, **tower},
    }
    folder.mkdir()
    save_file(
        open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors"
    )
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return str(folder)


def tiny_siglip(folder):
    from transformers import (
        SiglipConfig,
        SiglipImageProcessor,
        SiglipModel,
        SiglipProcessor,
    )

    tower = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = tower | {
        "vocab_size": len(WORDS) + 4,
        "max_position_embeddings": 16,
        "projection_size": 32,
    }
    config = SiglipConfig(
        text_config=text, vision_config=tower | {"image_size": 32, "patch_size": 8}
    )
    SiglipModel(config).save_pretrained(folder)
    SiglipProcessor(
        SiglipImageProcessor(size={"height": 32, "width": 32}), _tokenizer()
    ).save_pretrained(folder)
    return str(folder)
