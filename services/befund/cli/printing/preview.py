"""What `--dry-run` prints."""

from befund.cli.options import Flags
from befund.cli.output import result, warn
from befund.cli.printing.outcome import price_warning
from befund.enums import name_of
from befund.report import words
from befund.v1.controller_pb2 import PreviewCaseResponse
from befund.v1.exchange_pb2 import Role, Stability, Task


def print_preview(preview: PreviewCaseResponse, flags: Flags) -> None:
    request, settings = preview.request, preview.settings
    parts = [
        {
            "role": name_of(Role, part.role),
            "stability": name_of(Stability, part.stability),
            "text": part.text,
        }
        for part in request.parts
    ]
    worst_usd = float(preview.worst_usd) if preview.worst_usd else None
    value = {
        "request": {
            "model": request.model.name,
            "effort": request.model.effort or None,
            "task": name_of(Task, request.task),
            "parts": parts,
            "answer_schema": request.answer_schema,
            "schema_withheld": request.schema_withheld,
            "max_output_tokens": request.max_output_tokens,
        },
        "worst_case": {"tokens": preview.worst_tokens, "cost_usd": worst_usd},
        "max_cost_usd": float(settings.max_cost_usd),
        "max_tokens": settings.max_tokens,
        "pseudonyms": dict(sorted(preview.pseudonyms.items())),
        "warnings": list(preview.warnings),
    }
    blocks = [f"--- {part['role']} ({part['stability']})\n{part['text']}" for part in parts]
    if not request.schema_withheld:
        blocks.append(f"--- answer schema\n{request.answer_schema}")
    blocks.append(_replaced(preview))
    warning = price_warning(settings)
    cost_cap = "" if warning else f"{words.money(settings.max_cost_usd)} or "
    blocks.append(
        f"Nothing was sent. This request to {request.model.name} takes at most "
        f"{words.count(preview.worst_tokens, 'token')} ({words.money(worst_usd)}). "
        f"The whole case stops at {cost_cap}"
        f"{words.count(settings.max_tokens, 'token')}.\n{warning}".rstrip()
    )
    result(flags.json, value, "\n\n".join(blocks))
    for each in preview.warnings:
        warn(each)


def _replaced(preview: PreviewCaseResponse) -> str:
    if preview.settings.real_values:
        return "Pseudonyms are off: the model gets personal data as it is."
    counts = [
        f"{count:,} {words.spaced(kind)}" for kind, count in sorted(preview.pseudonyms.items())
    ]
    return f"Personal values replaced by pseudonyms: {', '.join(counts) or 'none was found'}."
