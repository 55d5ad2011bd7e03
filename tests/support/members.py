"""A member of each role, signed in to the portal (`owner_client`) or holding an API token (`owner_api`)."""

import pytest
from django.contrib.auth.hashers import make_password
from django.core.cache import cache
from django.test import Client
from rest_framework.test import APIClient

from accounts.audit import Actor
from accounts.models import Member, Role
from accounts.tokens import create_token

PASSWORD = "points and sleepers 42"


def make_member(email, role, *, is_reviewer=False):
    defaults = {"role": role, "is_reviewer": is_reviewer, "password": make_password(PASSWORD)}
    return Member.objects.get_or_create(email=email, defaults=defaults)[0]


def client_for(member):
    client = Client()
    client.force_login(member)
    return client


def api_for(member):
    _, secret = create_token(Actor.command_line(), member, "tests")
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def fresh_throttles(db):
    cache.clear()


@pytest.fixture
def actor(owner):
    return Actor.of(owner)


@pytest.fixture
def owner(db):
    return make_member("owner@example.com", Role.OWNER)


@pytest.fixture
def owner_client(owner):
    return client_for(owner)


@pytest.fixture
def owner_api(owner):
    return api_for(owner)


@pytest.fixture
def admin(db):
    return make_member("admin@example.com", Role.ADMIN)


@pytest.fixture
def admin_client(admin):
    return client_for(admin)


@pytest.fixture
def admin_api(admin):
    return api_for(admin)


@pytest.fixture
def reviewer(db):
    return make_member("reviewer@example.com", Role.READ_ONLY, is_reviewer=True)


@pytest.fixture
def reviewer_client(reviewer):
    return client_for(reviewer)


@pytest.fixture
def reviewer_api(reviewer):
    return api_for(reviewer)


@pytest.fixture
def reader(db):
    return make_member("reader@example.com", Role.READ_ONLY)


@pytest.fixture
def reader_client(reader):
    return client_for(reader)


@pytest.fixture
def reader_api(reader):
    return api_for(reader)
