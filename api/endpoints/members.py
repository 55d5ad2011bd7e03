from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts import members
from accounts.access import Rule
from accounts.links import IssuedLink
from accounts.models import Member, Role
from accounts.passwords import change_password
from accounts.throttles import count_attempt
from api.base import Endpoint, operation
from api.serializers import ModelSerializer, Serializer


class MemberSerializer(ModelSerializer):
    class Meta:
        model = Member
        fields = ["id", "email", "role", "is_reviewer", "created_at", "last_login"]


class RoleSerializer(Serializer):
    role = serializers.ChoiceField(Role.choices)
    is_reviewer = serializers.BooleanField(required=False)


class InvitationSerializer(RoleSerializer):
    email = serializers.EmailField()


class SignInLinkSerializer(Serializer):
    member = MemberSerializer()
    link = serializers.SerializerMethodField(help_text="Shown only here. It works once.")
    expires_at = serializers.DateTimeField()

    def get_link(self, link: IssuedLink) -> str:
        return link.url(self.context["view"].request)


class PasswordChangeSerializer(Serializer):
    current_password = serializers.CharField(trim_whitespace=False, max_length=1000)
    password = serializers.CharField(trim_whitespace=False, max_length=1000)


class Members(Endpoint):
    access = Rule.OWN

    @operation(pages=MemberSerializer)
    def get(self, request: Request) -> QuerySet[Member]:
        return Member.objects.current().order_by("email")

    @operation(body=InvitationSerializer, returns=SignInLinkSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> IssuedLink:
        """Invites a member. Pass the link on to them."""
        return members.invite(self.actor, **body)


class OneMember(Endpoint):
    access = Rule.OWN

    @operation(returns=MemberSerializer)
    def get(self, request: Request, id: int) -> Member:
        return Member.objects.current().get(pk=id)

    @operation(body=RoleSerializer, returns=MemberSerializer)
    def patch(self, request: Request, id: int, body: dict[str, Any]) -> Member:
        """409 if it would leave no owner."""
        return members.change_member(self.actor, id, **body)

    @operation()
    def delete(self, request: Request, id: int) -> None:
        """Ends the member's sessions, links and API tokens. 409 for the last owner."""
        members.remove_member(self.actor, id)


class MemberLink(Endpoint):
    access = Rule.OWN

    @operation(returns=SignInLinkSerializer, status=201)
    def post(self, request: Request, id: int) -> IssuedLink:
        """A new invitation or password reset link, in place of any earlier one."""
        return members.renew_link(self.actor, id)


class Me(Endpoint):
    access = Rule.VIEW

    @operation(returns=MemberSerializer)
    def get(self, request: Request) -> Member:
        """The member whose token or session this is."""
        return self.member


class MyPassword(Endpoint):
    access = Rule.VIEW

    @operation(body=PasswordChangeSerializer)
    def post(self, request: Request, body: dict[str, Any]) -> None:
        """Changes your password and ends your other sessions."""
        count_attempt(request, "change_password")
        change_password(self.actor, self.member, **body)
        if request.auth is None:
            update_session_auth_hash(request, self.member)


urlpatterns = [
    path("members", Members.as_view(), name="members"),
    path("members/<int:id>", OneMember.as_view(), name="member"),
    path("members/<int:id>/link", MemberLink.as_view(), name="member-link"),
    path("me", Me.as_view(), name="me"),
    path("me/password", MyPassword.as_view(), name="my-password"),
]
