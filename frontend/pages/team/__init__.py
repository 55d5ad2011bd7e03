from django.conf import settings
from django.urls import path

from frontend.navigation import NavEntry
from frontend.pages.team import account, audit, keys, members, sign_in, single_sign_on, tokens

urlpatterns = [
    path("sign-in", sign_in.SignIn.as_view(), name="account_login"),
    path("sso", single_sign_on.Begin.as_view(), name="sso"),
    path(
        "sso/callback",
        single_sign_on.Finish.as_view(),
        {"provider_id": settings.OIDC_PROVIDER_ID},
        name="openid_connect_callback",
    ),
    path("sign-out", sign_in.SignOut.as_view(), name="account_logout"),
    path("forgot-password", sign_in.ForgotPassword.as_view(), name="forgot-password"),
    path("welcome/<str:secret>", sign_in.Welcome.as_view(), name="welcome"),
    path("account", account.Account.as_view(), name="account"),
    path("keys", keys.Keys.as_view(), name="keys"),
    path("keys/<int:id>", keys.EditKey.as_view(), name="key"),
    path("keys/<int:id>/revoke", keys.RevokeKey.as_view(), name="key-revoke"),
    path("members", members.Members.as_view(), name="members"),
    path("members/<int:id>", members.EditMember.as_view(), name="member"),
    path("members/<int:id>/link", members.RenewLink.as_view(), name="member-link"),
    path("members/<int:id>/remove", members.RemoveMember.as_view(), name="member-remove"),
    path("tokens", tokens.Tokens.as_view(), name="tokens"),
    path("tokens/<int:id>/revoke", tokens.RevokeToken.as_view(), name="token-revoke"),
    path("audit", audit.AuditLog.as_view(), name="audit"),
]

navigation = [
    NavEntry("Gateway keys", "keys", section="Team", order=20, icon="key"),
    NavEntry("Members", "members", section="Team", order=30, icon="users"),
    NavEntry("API tokens", "tokens", section="Team", order=40, icon="terminal"),
    NavEntry("Audit log", "audit", section="Team", order=50, icon="list"),
]
