from django.urls import path
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from evaluation import judge_agreement
from routing.configuration import versions


class Agreement(Endpoint):
    access = Rule.VIEW

    @operation(returns=judge_agreement.JudgeAgreement)
    def get(self, request: Request) -> judge_agreement.JudgeAgreement:
        """The judge's grades against your labels, and the weight that follows."""
        return judge_agreement.measure(versions.current().config.tuning)


urlpatterns = [path("judge/agreement", Agreement.as_view(), name="judge-agreement")]
