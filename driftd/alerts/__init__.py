"""Compose alerts, choose their channels, and decide when to retry them. Pure functions."""

from driftd.alerts.causes import exposed_to
from driftd.alerts.compose import commands, incident_address
from driftd.alerts.digest import digest_section
from driftd.alerts.notices import (
    analysis_section,
    drop_at_edit_section,
    first_safety_section,
    new_method_section,
    notice,
    problem_section,
    served_model_section,
    spent_budget_section,
)
from driftd.alerts.retries import (
    Delivery,
    after_failure,
    blocks_later_alerts,
    has_untried,
    next_retry_at,
    should_try,
)
from driftd.alerts.routing import channels_for, plan_announcements

__all__ = [
    "Delivery",
    "after_failure",
    "analysis_section",
    "blocks_later_alerts",
    "channels_for",
    "commands",
    "digest_section",
    "drop_at_edit_section",
    "exposed_to",
    "first_safety_section",
    "has_untried",
    "incident_address",
    "new_method_section",
    "next_retry_at",
    "notice",
    "plan_announcements",
    "problem_section",
    "served_model_section",
    "should_try",
    "spent_budget_section",
]
