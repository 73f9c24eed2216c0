"""Words the error for a step that the engine cannot run, with a `map` that does run it."""

import json
import textwrap
from dataclasses import dataclass
from typing import Any

from headrace.image import _torchvision as torchvision
from headrace.image._recipe import NotNativeError, Recipe

_FROM_PILLOW = ("PILToTensor", "ToImage", "ToTensor")
_ON_BATCHES = ("CutMix", "MixUp", "Mixup")
_FOLLOWERS = ("masks", "paired", "boxes", "box_format", "box_labels")


@dataclass(frozen=True)
class Place:
    """Where in a call of `decode_image` the step stands."""

    column: str
    options: dict[str, Any]
    """The keyword arguments that the call sets, in their plain forms, without `views`."""
    has_views: bool
    view: str | None
    """The view that holds the step, or None if it is among the positional steps."""
    steps: list[Any]
    index: int
    recipe: Recipe
    """It holds what comes before the step."""

    @property
    def step(self) -> Any:
        return self.steps[self.index]

    @property
    def after(self) -> list[Any]:
        return self.steps[self.index + 1 :]

    @property
    def box_format(self) -> str:
        """The format that the boxes have when they reach the step."""
        return self.recipe.box_format or self.options.get("box_format", "xyxy")

    @property
    def result(self) -> str:
        return self.column if self.view is None else self.view


def advice(error: NotNativeError, place: Place) -> str:
    name = getattr(error.step, "__name__", type(error.step).__name__)
    if name in _ON_BATCHES:
        return (
            f"decode_image cannot run {name}, which mixes the rows of a batch. Call it on the "
            "images and labels of each batch, in your loop or in the loader's collate="
        )
    meanings = [
        "`step` is that step"
        if error.step is place.step
        else f"`step` is torchvision's {type(place.step).__name__} with it inside"
    ]
    if place.index:
        meanings.append("`before` is the list of the steps before it")
    if place.after:
        meanings.append("`after` is the list of those after it")
    if place.view is not None:
        meanings.append("`shared` is the list of the positional steps")
    caveat = ""
    if _followers(place) and not torchvision.is_v2(place.step):
        caveat = f" It changes only {place.result!r}, so the step must leave pixels where they are."
    code = textwrap.indent("\n".join([*_function(place), "", *_calls(place)]), "    ")
    return (
        f"decode_image cannot run {name}: {error}. A map can run it, though more slowly.{caveat} "
        f"Here {'; '.join(meanings)}:\n\n{code}"
    )


def _literal(value: Any) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)


def _followers(place: Place) -> dict[str, str]:
    """The expression that makes a tv_tensor of each column that follows the image."""
    made = {}
    for option, kind in (("paired", "Image"), ("masks", "Mask")):
        for name in place.options.get(option, []):
            made[name] = f"tv_tensors.{kind}(row[{_literal(name)}])"
    if (name := place.options.get("boxes")) is not None:
        box_format = _literal(place.box_format.upper())
        made[name] = (
            f"tv_tensors.BoundingBoxes(row[{_literal(name)}], format={box_format}, "
            "canvas_size=pixels.shape[1:])"
        )
    return made


def _wants_pillow(place: Place) -> bool:
    """Whether the step would get a Pillow image from a dataset of torchvision."""
    if place.recipe.is_tensor:
        return False
    later = any(torchvision.known_name(step) in _FROM_PILLOW for step in place.steps[place.index :])
    return later or torchvision.known_name(place.step) is None


def _function(place: Place) -> list[str]:
    key = _literal(place.result)
    # A second decode_image takes no floats, so the map then runs the rest as well.
    call = "v2.Compose([step, *after])" if place.recipe.floats and place.after else "step"
    followers = _followers(place) if torchvision.is_v2(place.step) else {}
    lines = [
        "from torchvision import tv_tensors",
        "from torchvision.transforms import v2",
        "",
        "def transformed(row):",
        f"    pixels = tv_tensors.Image(row[{key}])",
    ]
    if followers:
        lines.append(f"    sample = {{{key}: pixels}}")
        lines += [f"    sample[{_literal(name)}] = {made}" for name, made in followers.items()]
        return [*lines, f"    return {{**row, **{call}(sample)}}"]
    given = "v2.functional.to_pil_image(pixels)" if _wants_pillow(place) else "pixels"
    return [*lines, f"    return {{**row, {key}: v2.functional.to_image({call}({given}))}}"]


def _calls(place: Place) -> list[str]:
    keywords = {name: f"{name}={_literal(value)}" for name, value in place.options.items()}
    first = [_literal(place.column)]
    if place.view is not None:
        own = "before" if place.index else "[]"
        first += ["shared", f"views={{**views, {_literal(place.view)}: {own}}}"]
    elif place.index:
        first.append("before")
    boxes = place.options.get("boxes")
    schema = "" if boxes is None else f', schema={{{_literal(boxes)}: "float32[?, 4]"}}'
    lines = [
        f"dataset = dataset.decode_image({', '.join([*first, *keywords.values()])})",
        f"dataset = dataset.map(transformed{schema})",
    ]
    rest = ["after"] if place.after and not place.recipe.floats else []
    if place.has_views and place.view is None:
        rest.append("views=views")
    if rest:
        if place.recipe.box_format:
            keywords["box_format"] = f"box_format={_literal(place.box_format)}"
        rest += [keywords[name] for name in _FOLLOWERS if name in keywords]
        lines.append(f"dataset = dataset.decode_image({_literal(place.result)}, {', '.join(rest)})")
    return lines
