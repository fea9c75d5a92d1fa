"""The findings of a conversation's reviews, and what has become of each."""

from dataclasses import dataclass, replace

from wakeline.core import events as e
from wakeline.core.values import Finding, FindingDecision

REVIEW_THREAD = "review"


@dataclass(frozen=True, slots=True)
class NumberedFinding:
    number: int
    finding: Finding
    decision: FindingDecision | None = None  # It is None while the finding is open.

    def __str__(self) -> str:
        return f"{self.number}. {self.finding}"


def numbered(review: e.ReviewFinished) -> tuple[NumberedFinding, ...]:
    decision: FindingDecision | None = "sent_back" if review.sent_back else None
    findings = enumerate(review.findings, review.first_number)
    return tuple(NumberedFinding(number, finding, decision) for number, finding in findings)


@dataclass(frozen=True, slots=True)
class Findings:
    """They outlast the next message, so that the user can send one back and then decide on the rest."""

    earlier: tuple[NumberedFinding, ...] = ()
    latest: tuple[NumberedFinding, ...] = ()  # These are the latest review's.

    @property
    def open(self) -> tuple[NumberedFinding, ...]:
        """Return the latest review's findings that are neither sent back nor dismissed."""
        return tuple(finding for finding in self.latest if not finding.decision)

    @property
    def next_number(self) -> int:
        return max((finding.number for finding in (*self.earlier, *self.latest)), default=0) + 1

    def get(self, number: int) -> NumberedFinding | None:
        """Return the finding with that number. Release 0.1.0 numbered none, so of its reviews the last counts."""
        return {finding.number: finding for finding in (*self.earlier, *self.latest)}.get(number)

    def after_review(self, review: e.ReviewFinished) -> "Findings":
        return Findings((*self.earlier, *self.latest), numbered(review))

    def after_decision(self, event: e.FindingDecided) -> "Findings":
        def decided(findings: tuple[NumberedFinding, ...]) -> tuple[NumberedFinding, ...]:
            return tuple(
                replace(finding, decision=event.decision) if finding.number == event.number else finding
                for finding in findings
            )

        return Findings(decided(self.earlier), decided(self.latest))
