"""The pieces of ordinary training programs, as source text for the slots of `programs.TEMPLATE`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Ingredient:
    name: str
    slots: dict[str, str] = field(default_factory=dict)
    needs: str = ""
    """A trait that another ingredient must give."""
    gives: str = ""
    """Traits, with spaces between them. No two ingredients of a program give the same."""
    any_size: bool = True
    """Whether the result is the same, but for rounding, on any number of workers."""
    warning: str | None = None
    """For a hazard, a pattern for the warning that names it."""
    wrong_anyway: bool = False
    """Whether the hazard does its harm without a failure, so that only a warning will do."""


def ingredient(
    name, *, needs="", gives="", any_size=True, warning=None, wrong_anyway=False, **slots
):
    return Ingredient(name, slots, needs, gives, any_size, warning, wrong_anyway)


EPOCHS = """
for epoch in ctx.epochs(4):
    $epoch_start
    for {}:
        $body
    $epoch_end
"""

FOREVER = """
def forever(loader):
    while True:
        yield from loader
"""

LOOPS = [
    ingredient("epochs", gives="loop epochs", loop=EPOCHS.format('batch in ctx.data["train"]')),
    ingredient(
        "batches",
        gives="loop",
        loop="""
        for batch in ctx.batches("train", steps=13):
            $body
        """,
    ),
    ingredient(
        "epochs of a few batches",
        gives="loop epochs mid-epoch",
        loop=EPOCHS.format('batch in itertools.islice(ctx.data["train"], 4)'),
    ),
    ingredient(
        "while with next",
        gives="loop",
        top=FOREVER,
        loop="""
        stream = forever(ctx.data["train"])
        while ctx.steps < 13:
            batch = next(stream)
            $body
        """,
    ),
    ingredient(
        "zipped loaders",
        gives="loop epochs second",
        any_size=False,
        data='"other": loader(60, 6),',
        loop=EPOCHS.format('batch, other in zip(ctx.data["train"], ctx.data["other"])'),
        inputs='x, y = torch.cat([x, other["x"]]), torch.cat([y, other["y"]])',
        weight="ctx.weigh(len(x))",
    ),
    ingredient(
        "while with break",
        gives="loop",
        loop="""
        while ctx.steps < 13:
            for batch in ctx.data["train"]:
                $body
                if ctx.steps >= 13:
                    break
        """,
    ),
    ingredient(
        "batches in stages",
        gives="loop",
        loop="""
        for limit in (4, 8, 13):
            for batch in ctx.batches("train", steps=limit):
                $body
        """,
    ),
]

STEP = """
loss.backward()
$before_step
ctx.step()
$after_step
"""

ACCUMULATE = """
loss.backward()
if ({0} + 1) % 2 == 0 or {0} + 1 == len(ctx.data["train"]):
    $before_step
    ctx.step({1})
    $after_step
"""

STEPS = [
    ingredient("step", gives="step", step=STEP),
    ingredient("accumulation", gives="step", step=ACCUMULATE.format("ctx.batch_step", "")),
    ingredient(
        "scaler and clipping",
        gives="step",
        setup='scaler = torch.amp.GradScaler("cpu", growth_interval=3)',
        attach="scaler=scaler,",
        step="""
        scaler.scale(loss).backward()
        $before_step
        ctx.sync_gradients()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        scaler.step(optimizer)
        scaler.update()
        ctx.commit()
        $after_step
        """,
    ),
]

VALIDATE = """
score = evaluate(ctx, model)
ctx.report(score=score, $metrics)
$after_validation
"""

VALIDATIONS = [
    ingredient(
        "validation after each epoch",
        needs="epochs",
        gives="validation scores",
        epoch_end=VALIDATE,
    ),
    ingredient(
        "validation before the step",
        gives="validation mid-epoch",
        body_start="""
        if ctx.steps and ctx.steps % 3 == 0:
            ctx.report(score=evaluate(ctx, model), $metrics)
        """,
    ),
    ingredient(
        "validation after the step",
        gives="validation mid-epoch",
        body_end="""
        if ctx.steps % 3 == 0:
            ctx.report(score=evaluate(ctx, model), $metrics)
        """,
    ),
]

EARLY_STOPPING = """
if score < {best} - 100:
    {best}, {bad_epochs} = score, 0
else:
    {bad_epochs} += 1
if {bad_epochs} == 2:
    break
"""

AVERAGE = """
for slow, fast in zip({}.parameters(), model.parameters()):
    slow.data.mul_(0.9).add_(fast.data, alpha=0.1)
"""

SCHEDULER = "scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.9**step)"

EXTRAS = [
    ingredient(
        "batch norm",
        any_size=False,
        layers="nn.Unflatten(1, (1, 4)), nn.BatchNorm1d(1), nn.Flatten(),",
    ),
    ingredient("dropout", any_size=False, layers="nn.Dropout(0.2),"),
    ingredient(
        "eval mode from some step on",
        any_size=False,
        setup="noise = nn.Dropout(0.3)",
        attach="noise=noise,",
        inputs="x = noise(x)",
        after_step="""
        if ctx.steps == 3:
            noise.eval()
        """,
    ),
    ingredient(
        "large codebook changed through data",
        any_size=False,
        top="""
        class Quantiser(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("codebook", torch.zeros(17_000, 4))

            def forward(self, x):
                if self.training:
                    self.codebook.data.mul_(0.9).add_(x.detach().mean(0), alpha=0.1)
                return x + self.codebook[-1]
        """,
        layers="Quantiser(),",
    ),
    ingredient(
        "large memory bank changed before the step",
        setup="bank = torch.zeros(23_000, 3, dtype=torch.float64)",
        attach="bank=bank,",
        inputs="x = x + bank[0]",
        before_step="bank += ctx.sum(x.sum(0)) / 100",
    ),
    ingredient(
        "momentum encoder",
        setup="teacher = copy.deepcopy(model).requires_grad_(False).eval()",
        attach="teacher=teacher,",
        inputs="y = y + 0.1 * teacher(x).squeeze(1)",
        before_step=AVERAGE.format("teacher"),
    ),
    ingredient(
        "moving average after the step",
        setup="average = copy.deepcopy(model).requires_grad_(False)",
        attach="average=average,",
        after_step=AVERAGE.format("average"),
    ),
    ingredient(
        "trainer object",
        gives="holder",
        top="""
        class Trainer:
            def __init__(self, model, optimizer):
                self.model, self.optimizer = model, optimizer

            def state_dict(self):
                return {name: it.state_dict() for name, it in vars(self).items()}

            def load_state_dict(self, state):
                for name, it in vars(self).items():
                    it.load_state_dict(state[name])
        """,
        holder="trainer=Trainer(model, optimizer),",
    ),
    ingredient("draws from NumPy", any_size=False, inputs="x = x * np.random.uniform(0.5, 1.5)"),
    ingredient(
        "draws from random", gives="random", any_size=False, inputs="y = y + random.gauss(0, 0.1)"
    ),
    ingredient(
        "draws in collate",
        gives="collate",
        any_size=False,
        top="""
        def mixup(batch):
            share = np.random.beta(0.8, 0.8)
            return {name: share * it + (1 - share) * it.flip(0) for name, it in batch.items()}
        """,
        loader="collate=mixup,",
    ),
    ingredient(
        "a scale that all ranks draw alike",
        gives="random",
        any_size=False,
        setup="random.seed(7)",
        inputs="""
        scale = random.uniform(0.5, 1.5)
        assert set(ctx.gather(scale)) == {scale}
        x = x * scale
        """,
    ),
    ingredient(
        "masked loss",
        gives="weights",
        loss="""
        tokens = 1 + (y > 0) * 4
        loss = ((model(x).squeeze(1) - y).square() * tokens).sum() / tokens.sum()
        """,
        weight="ctx.weigh(tokens.sum())",
    ),
    ingredient(
        "a second loader with one row a step",
        gives="second",
        any_size=False,
        top=FOREVER,
        data='"rare": loader(4, 1),',
        after_attach='rare = forever(ctx.data["rare"])',
        inputs="""
        other = next(rare)
        x, y = torch.cat([x, other["x"]]), torch.cat([y, other["y"]])
        """,
        weight="ctx.weigh(len(x))",
    ),
    ingredient(
        "scheduler for each step",
        gives="rate",
        setup=SCHEDULER,
        attach="scheduler=scheduler,",
        after_step="scheduler.step()",
    ),
    ingredient(
        "scheduler for each epoch",
        needs="epochs",
        gives="rate",
        setup=SCHEDULER,
        attach="scheduler=scheduler,",
        epoch_end="scheduler.step()",
    ),
    ingredient(
        "attached early stopping",
        needs="scores",
        gives="stopping",
        setup='progress = {"best": math.inf, "bad_epochs": 0}',
        attach="progress=progress,",
        after_validation=EARLY_STOPPING.format(
            best='progress["best"]', bad_epochs='progress["bad_epochs"]'
        ),
    ),
    ingredient("log after the step", after_step="ctx.log(late=y.mean())", any_size=False),
    ingredient("a rank without rows", gives="rows", rows="25"),
]

HAZARDS = [
    ingredient(
        "unattached scheduler",
        gives="rate",
        warning="scheduler.*attach",
        setup=SCHEDULER,
        after_step="scheduler.step()",
    ),
    ingredient(
        "unattached optimiser",
        warning="offset.*attach",
        setup="""
        offset = nn.Linear(3, 1).double()
        offset_optimizer = torch.optim.SGD(offset.parameters(), lr=0.01)
        """,
        inputs="y = y + offset(x).squeeze(1)",
        after_step="""
        offset_optimizer.step()
        offset_optimizer.zero_grad()
        """,
    ),
    ingredient(
        "unattached module",
        warning="shadow.*attach",
        setup="shadow = copy.deepcopy(model).requires_grad_(False).eval()",
        inputs="y = y + 0.1 * shadow(x).squeeze(1)",
        after_step=AVERAGE.format("shadow"),
    ),
    ingredient(
        "early stopping in locals",
        needs="scores",
        gives="stopping",
        warning="(best|bad_epochs).*attach",
        setup="best, bad_epochs = math.inf, 0",
        after_validation=EARLY_STOPPING.format(best="best", bad_epochs="bad_epochs"),
    ),
    ingredient(
        "running loss",
        needs="scores",
        warning="running_loss",
        epoch_start="running_loss = 0.0",
        before_step="running_loss += loss.item()",
        metrics="running=running_loss,",
    ),
    ingredient(
        "accumulation by enumerate",
        gives="loop epochs step",
        warning="index.*batch_step|enumerate",
        loop=EPOCHS.format('index, batch in enumerate(ctx.data["train"])'),
        step=ACCUMULATE.format("index", ""),
    ),
    ingredient(
        "weights that drift apart",
        warning="(model|weight).*rank|rank.*(model|weight)",
        wrong_anyway=True,
        after_attach="nn.init.normal_(model[0].weight)",
    ),
    ingredient(
        "rates that drift apart",
        gives="rate",
        warning="(rate|optimizer).*rank|rank.*(rate|optimizer)",
        wrong_anyway=True,
        after_step='optimizer.param_groups[0]["lr"] = 0.05 / (1 + loss.item())',
    ),
    ingredient(
        "a DataLoader with all rows",
        gives="loop epochs step collate rows",
        warning="DataLoader",
        wrong_anyway=True,
        data='"train": torch.utils.data.DataLoader([*table(30)], batch_size=6),',
        loop=EPOCHS.format('batch in ctx.data["train"]'),
        step=STEP.replace("step()", "step(rows=len(x))"),
    ),
    ingredient(
        "a metric that is never reported",
        warning="accuracy",
        wrong_anyway=True,
        options='metric="accuracy",',
    ),
    ingredient(
        "islice outside of epochs",
        gives="loop",
        warning=r"ctx\.batches",
        wrong_anyway=True,
        loop="""
        while ctx.steps < 12:
            for batch in itertools.islice(ctx.data["train"], 2):
                $body
        """,
    ),
    ingredient(
        "rows after accumulation",
        gives="step weights second",
        warning=r"ctx\.weigh",
        wrong_anyway=True,
        step=ACCUMULATE.format("ctx.batch_step", "rows=2 * len(x)"),
    ),
]
