"""Makes the native verbs for a call of `Dataset.decode_image`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from headrace import _arguments as arguments
from headrace import _native, image
from headrace.errors import ArgumentError
from headrace.image import _forms as forms
from headrace.image._map_advice import Place, advice
from headrace.image._recipe import NotNativeError, Pixels, Recipe
from headrace.image._torchvision import flattened
from headrace.image._transform import NativeStep

if TYPE_CHECKING:
    from headrace.dataset import Dataset

_DEFAULTS: dict[str, Any] = {
    "height": None,
    "width": None,
    "exif_orientation": False,
    "mode": None,
    "draft": False,
    "masks": None,
    "paired": None,
    "boxes": None,
    "box_format": "xyxy",
    "box_labels": None,
}


def decode(dataset: "Dataset", column: str, steps: Any, views: Any, **given: Any) -> "Dataset":
    """`given` holds the other keyword arguments of `decode_image`."""
    column = arguments.text("column", column)
    options = _plain_options(given)
    view_steps = _views(views)
    paired = options["paired"] or []

    def follow(recipe: Recipe, listed: Any, view: str | None) -> Recipe:
        listed = flattened(listed)
        for index, step in enumerate(listed):
            before = recipe.branch()
            try:
                recipe.add(step)
            except NotNativeError as error:
                changed = {name: it for name, it in options.items() if it != _DEFAULTS[name]}
                place = Place(column, changed, bool(view_steps), view, listed, index, before)
                raise ArgumentError(advice(error, place)) from None
        return recipe

    shared = follow(Recipe(_pixels(dataset, column, options)), steps, None)
    recipes = {name: follow(shared.branch(), it, name) for name, it in view_steps.items()}
    named = [{"name": name, "steps": recipe.steps} for name, recipe in recipes.items()]
    result = _apply(dataset, column, shared.steps, options, named)
    for name, recipe in (recipes or {column: shared}).items():
        columns = {
            "image": [name, *paired],
            "mask": options["masks"] or [],
            "boxes": [] if options["boxes"] is None else [options["boxes"]],
        }
        for kind, dtype in recipe.casts:
            result = result.cast(columns[kind], dtype)
    return result


def _plain_options(given: dict[str, Any]) -> dict[str, Any]:
    options = _DEFAULTS | {name: value for name, value in given.items() if value is not None}
    for name in ("height", "width", "boxes"):
        if options[name] is not None:
            arguments.text(f"{name}, a column's name,", options[name])
    for name in ("masks", "paired", "box_labels"):
        if options[name] is not None:
            options[name] = arguments.names(name, options[name])
    for name in ("exif_orientation", "draft"):
        options[name] = bool(options[name])
    box_format = getattr(options["box_format"], "value", options["box_format"])
    options["box_format"] = arguments.text("box_format", box_format).lower()
    return options


def _views(views: Any) -> dict[str, Any]:
    if views is None:
        return {}
    if not isinstance(views, Mapping) or not views:
        raise ArgumentError(
            f"views must be a dict from each new column's name to its steps, not {views!r:.80}"
        )
    return {arguments.text("each key of views", name): steps for name, steps in views.items()}


def _pixels(dataset: "Dataset", column: str, options: dict[str, Any]) -> set[Pixels]:
    """Asks the engine what it would decode the images to. No row is read."""
    alone: dict[str, Any] = options | {
        "masks": None,
        "paired": [],
        "boxes": None,
        "box_labels": None,
    }
    steps = [image.CenterCrop(1)._step()]
    names = [column, *(options["paired"] or [])]
    fields = [_apply(dataset, name, steps, alone, []).schema[name] for name in names]
    return {Pixels(field.dtype, field.shape[0]) for field in fields}


def _apply(
    dataset: "Dataset",
    column: str,
    steps: list[NativeStep],
    options: dict[str, Any],
    views: list[dict[str, Any]],
) -> "Dataset":
    mode = options["mode"]
    native = {
        "mode": None if mode is None else forms.member("mode", mode, _native.ColorMode),
        "box_format": forms.member("box_format", options["box_format"], _native.BoxFormat),
        "views": views,
    }
    return dataset._with("DecodeImage", column=column, steps=steps, options=options | native)
