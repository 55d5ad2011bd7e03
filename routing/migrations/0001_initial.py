import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ConfigVersion",
            fields=[
                ("document", models.TextField()),
                ("actor", models.CharField(max_length=300)),
                ("number", models.PositiveIntegerField(primary_key=True, serialize=False)),
                ("source", models.CharField(max_length=30)),
                ("reason", models.TextField(blank=True)),
                ("changes", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.CreateModel(
            name="EmbeddedText",
            fields=[
                ("digest", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("vector", models.BinaryField()),
                ("used_on", models.DateField(db_index=True, default=django.utils.timezone.localdate)),
            ],
        ),
        migrations.CreateModel(
            name="LocalOnlyMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.BigIntegerField(unique=True)),
                ("opening", models.BigIntegerField(null=True)),
                ("length", models.PositiveIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SteeringList",
            fields=[
                ("name", models.CharField(max_length=30, primary_key=True, serialize=False)),
                ("items", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="WarmConversation",
            fields=[
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("state", models.JSONField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Activity",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField()),
                ("client", models.CharField(max_length=100)),
                ("protocol", models.CharField(max_length=20)),
                ("requested_model", models.CharField(blank=True, max_length=100)),
                ("streamed", models.BooleanField(default=False)),
                ("config_version", models.PositiveIntegerField()),
                ("preview", models.TextField(blank=True)),
                ("preview_cut", models.BooleanField(default=False)),
                ("preview_masked", models.BooleanField(default=False)),
                ("route", models.CharField(blank=True, max_length=100)),
                ("tier", models.PositiveSmallIntegerField(null=True)),
                ("reason", models.CharField(blank=True, max_length=30)),
                ("similarity", models.FloatField(null=True)),
                ("complexity", models.FloatField(null=True)),
                ("local_only", models.BooleanField(default=False)),
                ("by_router", models.BooleanField(default=False)),
                ("has_tools", models.BooleanField(default=False)),
                ("conversation", models.CharField(blank=True, max_length=12)),
                ("first_turn", models.BooleanField(default=False)),
                ("task", models.CharField(blank=True, max_length=32)),
                ("model", models.CharField(blank=True, max_length=100)),
                ("connector", models.CharField(blank=True, max_length=100)),
                ("model_tier", models.PositiveSmallIntegerField(null=True)),
                ("selection", models.TextField(blank=True)),
                ("sticky", models.BooleanField(default=False)),
                ("degraded", models.BooleanField(default=False)),
                ("trial", models.BooleanField(default=False)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("answered", "Answered"), ("cancelled", "Cancelled"), ("failed", "Failed")],
                        max_length=10,
                    ),
                ),
                ("status", models.PositiveSmallIntegerField()),
                ("error", models.TextField(blank=True)),
                ("first_output_ms", models.PositiveIntegerField(null=True)),
                ("duration_ms", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("cache_read_tokens", models.BigIntegerField(default=0)),
                ("cache_write_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("lost_cache_tokens", models.BigIntegerField(default=0)),
                ("usage_estimated", models.BooleanField(default=False)),
                ("cost", models.FloatField(default=0)),
                ("details", models.JSONField(default=dict)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["route", "id"], name="routing_act_route_dd4d45_idx"),
                    models.Index(fields=["model", "id"], name="routing_act_model_c6669e_idx"),
                    models.Index(fields=["client", "id"], name="routing_act_client_35638c_idx"),
                    models.Index(fields=["reason", "id"], name="routing_act_reason_0e21f8_idx"),
                    models.Index(fields=["tier", "id"], name="routing_act_tier_69e083_idx"),
                    models.Index(fields=["conversation", "id"], name="routing_act_convers_020207_idx"),
                    models.Index(
                        condition=models.Q(("local_only", True)), fields=["id"], name="activity_local_only"
                    ),
                    models.Index(
                        condition=models.Q(("degraded", True)), fields=["id"], name="activity_degraded"
                    ),
                    models.Index(condition=models.Q(("trial", True)), fields=["id"], name="activity_trial"),
                    models.Index(condition=models.Q(("sticky", True)), fields=["id"], name="activity_sticky"),
                    models.Index(
                        condition=models.Q(("outcome", "answered"), _negated=True),
                        fields=["outcome", "id"],
                        name="unanswered",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ConfigDraft",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("document", models.TextField()),
                ("actor", models.CharField(max_length=300)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "base",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="routing.configversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="UsageTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("span", models.CharField(choices=[("hour", "Hour"), ("day", "Day")], max_length=4)),
                ("start", models.DateTimeField()),
                ("client", models.CharField(max_length=100)),
                ("model", models.CharField(blank=True, max_length=100)),
                ("connector", models.CharField(blank=True, max_length=100)),
                ("route", models.CharField(blank=True, max_length=100)),
                ("requests", models.BigIntegerField(default=0)),
                ("failed", models.BigIntegerField(default=0)),
                ("estimated", models.BigIntegerField(default=0)),
                ("decisions", models.BigIntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("cache_read_tokens", models.BigIntegerField(default=0)),
                ("cache_write_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("lost_cache_tokens", models.BigIntegerField(default=0)),
                ("duration_ms", models.BigIntegerField(default=0)),
                ("cost", models.FloatField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("span", "start", "client", "model", "connector", "route"),
                        name="one_usage_total",
                    )
                ],
            },
        ),
    ]
