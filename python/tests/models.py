"""Tiny models from transformers and torchvision, with seeded weights, and what the tests do with them."""

import hashlib

import torch
import torchvision
import transformers
import truesum.torch as tt

VOCABULARY = 101
_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 80,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
_CAUSAL, _MASKED = transformers.AutoModelForCausalLM, transformers.AutoModelForMaskedLM
_GROUPED = {"num_key_value_heads": 2, "head_dim": 12}
TEXT_MODELS = {
    "gpt2": (_CAUSAL, {"n_inner": 80}),
    "llama": (_CAUSAL, _GROUPED),
    "bert": (_MASKED, {}),
    "mistral": (_CAUSAL, _GROUPED | {"sliding_window": 5}),
    "qwen3": (_CAUSAL, _GROUPED),
    "gemma2": (_CAUSAL, _GROUPED),
    "gpt_neox": (_CAUSAL, {}),
    "opt": (_CAUSAL, {"ffn_dim": 80, "word_embed_proj_dim": 48}),
    "roberta": (_MASKED, {}),
    "distilbert": (_MASKED, {"hidden_dim": 80}),
    "t5": (transformers.AutoModelForSeq2SeqLM, {"d_ff": 80, "d_kv": 12, "decoder_start_token_id": 0}),
}
_vision = torchvision.models


def _resnet(block=_vision.resnet.BasicBlock, **options):
    model = _vision.ResNet(block, [1, 1, 1, 1], num_classes=10, **options)
    # The last two stages hold nearly all the weights, and have nothing new.
    model.layer3 = model.layer4 = torch.nn.Identity()
    model.fc = torch.nn.Linear(128 * block.expansion, 10)
    return model


IMAGE_MODELS = {
    "resnet": _resnet,
    "resnext": lambda: _resnet(_vision.resnet.Bottleneck, groups=4, width_per_group=4),
    "mobilenet": lambda: _vision.mobilenet_v3_small(num_classes=10, width_mult=0.25),
    "vit": lambda: _vision.VisionTransformer(32, 8, 2, 4, 48, 80, dropout=0.1, num_classes=10),
    "convnext": lambda: _vision.ConvNeXt([_vision.convnext.CNBlockConfig(16, None, 2)], 0.1, num_classes=10),
}


def made(name, dtype=torch.float32, device="cpu", **options):
    """Its weights depend on neither the machine nor how the library draws its own."""
    with tt.reproducible(seed=0, strict=name in TEXT_MODELS), torch.no_grad():
        if name in TEXT_MODELS:
            kind, own = TEXT_MODELS[name]
            model = kind.from_config(transformers.AutoConfig.for_model(name, **_SIZES, **own), **options)
        else:
            model = IMAGE_MODELS[name]()
        torch.manual_seed(1)
        for key, parameter in sorted(model.named_parameters()):
            is_scale = parameter.dim() == 1 and key.endswith("weight")
            parameter.normal_(float(is_scale), 0.1)
    return model.to(device, dtype)


def batch(name, dtype=torch.float32, device="cpu", size=3):
    """Call it within a block."""
    if name in IMAGE_MODELS:
        return torch.randn(size, 3, 32, 32, dtype=dtype, device=device), torch.randint(
            10, (size,), device=device
        )
    ids = torch.randint(3, VOCABULARY, (size, 11), device=device)
    return ids, (torch.arange(11, device=device) < 11 - torch.arange(size, device=device)[:, None]).long()


def loss(name, model, inputs):
    if name in IMAGE_MODELS:
        return torch.nn.functional.cross_entropy(model(inputs[0]), inputs[1])
    ids, mask = inputs
    return model(input_ids=ids, attention_mask=mask, labels=ids.masked_fill(mask == 0, -100)).loss


def trained(name, steps, dtype=torch.float32, device="cpu", optimiser=torch.optim.AdamW, **options):
    """The model after some steps with dropout and clipping, each in a block of its own."""
    model = made(name, dtype, device).train()
    optimiser = optimiser(model.parameters(), **{"lr": 0.01} | options)
    for step in range(steps):
        with tt.reproducible(seed=None if step else 5):
            loss(name, model, batch(name, dtype, device)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
    return model


def digest(*tensors):
    data = b"".join(
        x.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes() for x in tensors
    )
    return hashlib.sha256(data).hexdigest()[:16]


def digest_of(model):
    assert all(x.isfinite().all() for x in model.parameters())
    return digest(*(x for _, x in sorted(model.state_dict().items())))
