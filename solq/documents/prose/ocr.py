"""Read the text in a picture, on this machine, with the optional extra `ocr`."""

import functools
import importlib.util
import os
from pathlib import Path
from typing import Any

from solq.documents.document import UnreadableError
from solq.documents.prose.pdf_layout import Fragment

ADVICE = "Install the extra `ocr` (pip install 'solq[ocr]') and run it again."
LONGEST_SIDE = 2000  # in pixels; RapidOCR scales a larger picture down to this
_MODELS = {
    "Det": "PP-OCRv6_det_small.onnx",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
    "Rec": "PP-OCRv6_rec_small.onnx",
}


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime")))


def recognize(picture: Any) -> list[Fragment]:
    """The lines in an array of BGR pixels, from the top down."""
    try:
        found = _engine()(picture)
    except MemoryError:
        raise
    except Exception as error:  # The fault is the machine's, so the file is tried again next time.
        cause = str(error).strip().rpartition("\n")[2][:200]
        raise UnreadableError("unreadable_file", f"The OCR failed: {cause}") from error
    if not found.txts:
        return []
    # As complex numbers, the corners of a crooked scan's boxes are turned level by one division.
    boxes = found.boxes[..., 0] + 1j * found.boxes[..., 1]
    slant = (boxes[:, 1] - boxes[:, 0] + boxes[:, 2] - boxes[:, 3]).sum()
    fragments = map(_fragment, found.txts, boxes * abs(slant) / slant)
    return sorted(fragments, key=lambda fragment: fragment.top + fragment.bottom)


def _fragment(text: str, corners: Any) -> Fragment:
    """RapidOCR leaves a margin around a line, which would close narrow gutters."""
    x, y = corners.real, corners.imag
    margin = min(y.max() - y.min(), x.max() - x.min()) / 7
    return Fragment(text, x.min() + margin, x.max() - margin, y.min() + margin, y.max() - margin)


@functools.cache
def _engine() -> Any:
    # Otherwise ONNX Runtime reports to its makers from the moment that it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import rapidocr

    # RapidOCR downloads a model unless it is given a path. These come in its wheel.
    folder = Path(rapidocr.__file__).parent / "models"
    settings: dict[str, Any] = {f"{k}.model_path": str(folder / v) for k, v in _MODELS.items()}
    # More threads would take the model's cores, and spend the time limit by spinning.
    settings["EngineConfig.onnxruntime.intra_op_num_threads"] = 1
    return rapidocr.RapidOCR(params=settings | {"Global.log_level": "error"})
