"""TrOCR checkpoints as an HTR engine."""

import threading
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from PIL import Image
from pydantic import Field

from oakgall import strips
from oakgall.backends import device_name
from oakgall.engine import Options
from oakgall.errors import BadInput
from oakgall.models import version_of
from oakgall.recognition import LineRecogniser, PlacedLine, Readings
from oakgall.v1.page_pb2 import Line

_LINES_AT_ONCE = 8
_MOST_TOKENS = 128


class TrocrOptions(Options):
    beams: int = Field(default=1, ge=1, le=8)
    """Readings kept while decoding. More are slower and a little better."""


class TrocrRecogniser(LineRecogniser[TrocrOptions]):
    """Any TrOCR checkpoint, by hub name or folder. It gives lines, without word boxes."""

    options = TrocrOptions
    extra = ("trocr", "transformers")
    default_model = "microsoft/trocr-base-handwritten"

    def __init__(self, stage: str, model: str | None) -> None:
        from transformers import TrOCRProcessor, VisionEncoderDecoderModel

        folder = Path(model or "")
        try:
            self.processor = TrOCRProcessor.from_pretrained(model)
            self.model = VisionEncoderDecoderModel.from_pretrained(model, use_safetensors=True).to(device_name()).eval()
        except (OSError, ValueError) as error:
            raise BadInput(
                f"cannot load the TrOCR checkpoint {model}, which must have safetensors weights: {error}"
            ) from None
        revision = str(getattr(self.model.config, "_commit_hash", ""))[:12]
        self.model_version = (
            version_of(folder.name, sorted(folder.glob("*.safetensors"))) if folder.is_dir() else f"{model}@{revision}"
        )
        self._lock = threading.Lock()

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return (path / "config.json").is_file()

    def read(self, lines: Sequence[PlacedLine], options: TrocrOptions) -> Readings:
        batches = (lines[start : start + _LINES_AT_ONCE] for start in range(0, len(lines), _LINES_AT_ONCE))
        return Readings([line for batch in batches for line in self._read(batch, options)])

    def _read(self, lines: Sequence[PlacedLine], options: TrocrOptions) -> list[Line]:
        images = [
            Image.fromarray(255 - strips.cut(line.scan, line.placement, spare_rows=2)).convert("RGB") for line in lines
        ]
        with self._lock:
            pixels = self.processor(images=images, return_tensors="pt").pixel_values.to(self.model.device)
            output = self.model.generate(
                pixels,
                max_new_tokens=_MOST_TOKENS,
                num_beams=options.beams,
                use_cache=True,
                output_scores=True,
                return_dict_in_generate=True,
            )
            texts = self.processor.batch_decode(output.sequences, skip_special_tokens=True)
        scores = self.model.compute_transition_scores(
            output.sequences, output.scores, getattr(output, "beam_indices", None), normalize_logits=True
        )
        is_token = output.sequences[:, 1 : 1 + scores.shape[1]] != self.processor.tokenizer.pad_token_id
        return [
            Line(
                text=" ".join(unicodedata.normalize("NFC", text).split()),
                confidence=round(own[real].mean().exp().nan_to_num().item(), 3),
            )
            for text, own, real in zip(texts, scores, is_token, strict=True)
        ]
