"""The progress of `solq summarize`, with its one warning."""

from solq.summaries.flags import is_foreign_to
from solq_cli.output.progress import ProgressDisplay


class Display(ProgressDisplay):
    _warned_of_script = False

    def check_script(self, model: str, document_id: str, text: str) -> None:
        if not self._warned_of_script and is_foreign_to(model, text):
            self.warn_of_script(document_id)

    def warn_of_script(self, document_id: str) -> None:
        if not self._warned_of_script:
            self._warned_of_script = True
            self.say(
                f"Warning: {document_id} is not in the Latin script, and this model knows English "
                "only. Try one that knows the language: --model Qwen/Qwen2.5-1.5B-Instruct."
            )
