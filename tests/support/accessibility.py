"""axe-core's findings on a page."""

from axe_playwright_python.sync_playwright import Axe


def serious_findings(page):
    """Each serious or critical rule that is broken, with the elements that break it."""
    violations = Axe().run(page).response["violations"]
    return {
        violation["id"]: [node["html"] for node in violation["nodes"]]
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    }
