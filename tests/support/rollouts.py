"""Short ways to an agent that can start a rollout, and to the worker's part in one."""

from graders import backlog
from graders.criteria import approve_criteria
from graders.rollouts import actions
from tests.support.graders import RUDE, add_labels, published_grader
from tests.support.installation import ROUTES, TESTER, run_jobs


def design_at(tier):
    return [route | {"Tier": tier} if route["Name"] == "design" else route for route in ROUTES]


def critical_grader(agent, **draft):
    approve_criteria(TESTER, agent, [RUDE | {"critical": True}])
    add_labels(agent)
    return published_grader(agent, **draft)


def grade_and_look(rollout):
    backlog.wake_all()
    run_jobs()
    actions.look_at_all()
    rollout.refresh_from_db()
    return rollout.state
