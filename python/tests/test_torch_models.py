"""Whole models that others wrote, unchanged, within `truesum.torch.reproducible`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import IS_SLOW, require

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("torchvision")

import models  # noqa: E402
import truesum.torch as tt  # noqa: E402

F32, BF16 = torch.float32, torch.bfloat16
MAIN = ["gpt2", "llama", "bert", "resnet"]
ALL = [*models.TEXT_MODELS, *models.IMAGE_MODELS]
DECODERS = ["gpt2", "llama", "mistral", "qwen3"]


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return require(request.param)


def same(a, b):
    return a.shape == b.shape and models.digest(a) == models.digest(b)


@pytest.mark.parametrize("name", ALL)
def test_the_loss_and_its_gradients_are_pytorchs_own_but_for_rounding(name):
    model = models.made(name, torch.float64).eval()

    def results(inputs):
        loss = models.loss(name, model, inputs)
        return loss, torch.autograd.grad(loss, list(model.parameters()), allow_unused=True)

    with tt.reproducible(seed=1):
        inputs = models.batch(name, torch.float64)
        ours = results(inputs)
    # Some of these models work out their norms and losses in f32.
    torch.testing.assert_close(ours, results(inputs), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
@pytest.mark.parametrize("name", ALL)
def test_training_on_cuda_ends_with_the_weights_of_the_cpu(name, dtype):
    steps, place = 20 if name in MAIN else 3, require("cuda")
    on_cuda = models.digest_of(models.trained(name, steps, dtype, place))
    assert on_cuda == models.digest_of(models.trained(name, steps, dtype))


def test_training_depends_on_neither_the_threads_nor_the_instruction_set():
    script = f"import models; print([models.digest_of(models.trained(name, 2)) for name in {MAIN}])"
    settings = {"TRUESUM_SIMD": "scalar", "TRUESUM_THREADS": "3", "OMP_NUM_THREADS": "1"}
    environment = os.environ | settings | {"ATEN_CPU_CAPABILITY": "default"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment
    )
    assert printed.decode().strip() == str([models.digest_of(models.trained(name, 2)) for name in MAIN])


@pytest.mark.parametrize(
    ("optimiser", "options"),
    [
        (torch.optim.AdamW, {}),
        (torch.optim.Adam, {"weight_decay": 0.1, "amsgrad": True, "maximize": True}),
        (torch.optim.SGD, {}),
        (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.01}),
        (torch.optim.SGD, {"momentum": 0.5, "dampening": 0.2, "maximize": True}),
    ],
)
def test_an_optimiser_takes_the_same_steps_in_each_form(optimiser, options, place):
    def trained(device, dtype=F32, **form):
        return models.trained("llama", 3, dtype, device, optimiser, **options, **form)

    for dtype in F32, BF16:
        plain = models.digest_of(trained("cpu", dtype, foreach=False))
        assert models.digest_of(trained(place, dtype, foreach=True)) == plain
    # The fused step rounds less often, so it has bits of its own.
    fused = trained(place, fused=True)
    assert models.digest_of(fused) == models.digest_of(trained("cpu", fused=True))
    torch.testing.assert_close(fused.state_dict(), trained(place).state_dict(), rtol=1e-3, atol=2e-4)


def padded(rows, side, place):
    longest = max(map(len, rows))
    pads = [(longest - len(row), 0) if side == "left" else (0, longest - len(row)) for row in rows]
    ids = torch.stack([torch.nn.functional.pad(row, pad) for row, pad in zip(rows, pads, strict=True)])
    mask = (ids != 0).long()
    inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clamp(min=0)}
    return {key: x.to(place) for key, x in inputs.items()}


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", [*DECODERS, "bert"])
def test_a_sample_depends_on_neither_its_batch_nor_its_padding(name, attention, dtype, place):
    alone, model = (
        models.made(name, dtype, on, attn_implementation=attention).eval() for on in ("cpu", place)
    )
    with tt.reproducible(seed=2), torch.no_grad():
        rows = [torch.randint(3, models.VOCABULARY, (length,)) for length in (1, 7, 40, 18)]
        expected = [alone(row[None]).logits[0] for row in rows]
        for side in "left", "right":
            inputs = padded(rows, side, place)
            for logits, mask, own in zip(
                model(**inputs).logits, inputs["attention_mask"], expected, strict=True
            ):
                assert same(logits[mask == 1], own)


@pytest.mark.parametrize("name", models.IMAGE_MODELS)
def test_a_picture_does_not_depend_on_its_batch(name, place):
    alone, model = models.made(name).eval(), models.made(name, device=place).eval()
    with tt.reproducible(seed=2), torch.inference_mode():
        pictures = torch.randn(5, 3, 32, 32)
        together = model(pictures.to(place, memory_format=torch.channels_last))
    with tt.reproducible(), torch.no_grad():
        assert same(together, torch.cat([alone(picture[None]) for picture in pictures]))


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
@pytest.mark.parametrize("cache", ["DynamicCache", "StaticCache"])
@pytest.mark.parametrize("name", DECODERS)
def test_tokens_from_a_cache_give_the_logits_of_one_pass(name, cache, dtype, place):
    model = models.made(name, dtype, place).eval()
    options = {"max_cache_len": 32} if cache == "StaticCache" else {}
    cache = getattr(transformers, cache)(config=model.config, **options)
    with tt.reproducible(seed=3), torch.inference_mode():
        ids = torch.randint(3, models.VOCABULARY, (2, 12), device=place)
        steps = [model(part, past_key_values=cache).logits for part in ids.split([4, 1, 1, 3, 1, 1, 1], 1)]
        assert same(torch.cat(steps, 1), model(ids).logits)


def test_sampled_text_follows_from_the_seed(place):
    def sampled(seed, device):
        model, start = models.made("gpt2", device=device).eval(), torch.tensor([[5, 6, 7]], device=device)
        with tt.reproducible(seed=seed):
            return model.generate(
                start, do_sample=True, top_k=20, top_p=0.9, temperature=0.8, max_new_tokens=12
            ).tolist()

    assert sampled(1, place) == sampled(1, "cpu") != sampled(2, place)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointed_layers_replay_their_dropout(use_reentrant, place):
    def gradients(is_checkpointed):
        model = models.made("bert", device=place).train()
        if is_checkpointed:
            model.gradient_checkpointing_enable({"use_reentrant": use_reentrant})
        with tt.reproducible(seed=4):
            loss = models.loss("bert", model, models.batch("bert", device=place))
        with tt.reproducible():
            loss.backward()
            return models.digest(*(x.grad for x in model.parameters()), torch.rand(3))

    assert gradients(True) == gradients(False)


def test_a_model_in_a_cuda_graph_gives_the_bits_of_the_cpu():
    model, alone = models.made("llama", device=require("cuda")).eval(), models.made("llama").eval()
    first, second = (torch.arange(3, 12)[None] * step for step in (1, 7))
    ids, graph = first.cuda(), torch.cuda.CUDAGraph()
    mask = torch.ones(1, 1, 9, 9, dtype=torch.bool, device="cuda").tril()
    with tt.reproducible(), torch.no_grad():
        model(ids, attention_mask=mask, use_cache=False)
        with torch.cuda.graph(graph):
            logits = model(ids, attention_mask=mask, use_cache=False).logits
        ids.copy_(second)
        graph.replay()
        assert same(logits, alone(second).logits)


def test_a_pretrained_model_writes_the_same_text_alone_and_in_a_padded_batch(place):
    if not IS_SLOW:
        pytest.skip("distilgpt2 is in the slow suite")
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        name, padding_side="left", pad_token="<|endoftext|>"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(name).to(place)

    def written(prompts):
        inputs = tokenizer(prompts, return_tensors="pt", padding=True).to(place)
        made = model.generate(**inputs, max_new_tokens=20, output_logits=True, return_dict_in_generate=True)
        return made.sequences[0, -20:], torch.stack(made.logits)[:, 0]

    prompts = [
        "The sum of the parts",
        "Once upon a time, in a land that was very far away, there lived",
        "No",
    ]
    with tt.reproducible():
        alone, together = written(prompts[:1]), written(prompts)
    assert same(alone[0], together[0]) and same(alone[1], together[1])
    torch.testing.assert_close(alone, written(prompts[:1]), rtol=0, atol=1e-3)
