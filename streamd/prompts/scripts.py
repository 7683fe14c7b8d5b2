"""What a generator gets for a prompt. The job runner and `streamd script` both ask here."""

from dataclasses import replace

from streamd.core.clips import Prompt
from streamd.h3.plan import Character, ClipPlan, characters_in
from streamd.h3.prompt_format import Style
from streamd.h3.script import Script, write_script
from streamd.settings.show_file import Show


def script_for(
    prompt: Prompt,
    show: Show | None,
    style: Style,
    *,
    from_first_frame: bool = False,
    references: bool = False,
    needs_picture: bool = False,
) -> Script:
    """`style` is for the channel's own programme. The last two say what the generator takes, and cannot do without."""
    if not show:
        plan = prompt.own_plan
        words = (plan.prompt or plan.action) if plan else prompt.description or prompt.text
        words = style.around(words) if prompt.is_script else words
        as_written = bool(plan and plan.prompt and plan.by_operator)
        return Script(style.script(words, from_first_frame=from_first_frame, as_written=as_written))
    plan = _plan_of(prompt, show)
    if needs_picture and not pictured_in(prompt, show):
        plan = replace(plan, cast=(*plan.cast, *[each.name for each in show.cast if each.picture][:1]))
    return write_script(plan, show.style, show.cast, references=references)


def pictured_in(prompt: Prompt, show: Show | None) -> list[Character]:
    return [each for each in characters_in(_plan_of(prompt, show), show.cast) if each.picture] if show else []


def _plan_of(prompt: Prompt, show: Show) -> ClipPlan:
    if prompt.plan:
        return prompt.plan
    named = characters_in(ClipPlan(prompt.text), show.cast)  # An expansion may have lost their names.
    return ClipPlan(prompt.description or prompt.text, cast=tuple(each.name for each in named))
