"""No role holds a grant that its function does not use. The `world` fixture checks the reverse, in every test."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from botocore.handlers import disable_signing

from layers.core.assemble import names_in
from tests import roles
from tests.evidence import workload
from tests.providers.fakes import FAKES, route_to_loopback
from tests.scaling import scaling_out
from tests.service.shop import crowd
from tests.stack.templates import Stack
from tests.world import AwsCall, World
from tidings.providers.common import transport
from tidings_cli.local.wiring import PROJECT, STACK

QUEUE = "https://sqs.us-east-1.amazonaws.com/123456789012/tidings-dev"
TABLE = "tidings-dev-Table"


def forget_between_invocations(world):
    """Here the functions share one process, where one's cache would hide another's call."""
    invoke = world.invoke

    def invoke_cold(function, event):
        world.cold_start()
        return invoke(function, event)

    world.invoke = invoke_cold


def act_as_if_deployed(world, stack):
    """SES, End User Messaging and the status webhook, each against its fake, and the doctor's questions to AWS."""
    route_to_loopback(stack.enter_context(pytest.MonkeyPatch.context()))
    stack.callback(transport.close)
    ses, sms, hook = (stack.enter_context(FAKES[name]()) for name in ("ses", "aws_sms", "webhook"))
    workload.ok(world.put("/v1/secrets/status", {"value": hook.secrets["webhook"]}))
    status_events = {"webhook": {"url": hook.address, "secret": {"secret": "status"}}}
    unrated = {"email": [{"name": "ses", "kind": "ses", "from": "hello@acme.example"}]}  # so the account is asked
    providers = workload.SETTINGS["providers"] | unrated
    world.publish(workload.TYPES, workload.SETTINGS | {"status_events": status_events, "providers": providers})

    del world.invoke
    world.cold_start()
    clients = {fake.service: fake.client for fake in (ses, sms)}
    for client in clients.values():  # still recorded, but signed and sent to the fake's socket
        client.meta.events.unregister("choose-signer", disable_signing)
        client.meta.events.unregister("before-send", world.cloud._answer)
    world.service.environment = replace(world.service.environment, aws_sender=clients.get)
    world.service.providers = world.service.configured_providers
    workload.ok(world.get("/v1/doctor"))
    world.send("transactional.chain", "ana", {"word": "there"})
    world.send("transactional", "ana", {"word": "there"}, attachments=[workload.NOTE])
    world.advance("6m")
    assert ses.accepted and sms.accepted and hook.accepted


def role_of(function):
    return function.partition("-")[0]


def in_any_channel(function, grant):
    """One template makes every sender's role, so a grant is used if any sender uses it."""
    channel = function.partition("-")[2]
    return role_of(function), grant.action, grant.resource.replace(f"-{channel}-", "-{channel}-")


def test_every_grant_is_used():
    with World(channels=workload.DEPLOYED) as world, ExitStack() as stack:
        forget_between_invocations(world)
        world.publish(workload.TYPES, workload.SETTINGS)
        workload.run(world)
        with scaling_out(shards=2):
            crowd(world, 2, "split")
            workload.broadcast(world, "transactional", "split", "split")
            world.settle()
        act_as_if_deployed(world, stack)

    needs = {(call.function, need) for call in world.aws_calls for need in roles.needs(call)}
    granted = {in_any_channel(name, grant) for name in world.wiring.functions for grant in roles.grants(name)}
    used = {in_any_channel(name, grant) for name, need in needs for grant in roles.grants(name) if grant.allows(need)}

    # A batch of statements does only what as many puts would, and whether a write shares a batch depends on traffic.
    for role, _, table in [grant for grant in used if grant[1] == "dynamodb:PutItem"]:
        used |= {(role, "dynamodb:PartiQLInsert", table), (role, "dynamodb:PartiQLUpdate", table)}

    assert not world.crashes
    assert {call.operation.lower() for call in world.aws_calls} <= names_in(PROJECT / "layers/core/tidings")
    assert used <= granted
    assert roles.denied(world.aws_calls) == []
    assert not granted - used, "Unused:\n" + "\n".join(map(" ".join, sorted(granted - used)))


def test_lambda_itself_may_poll_each_functions_queues_and_no_more(world):
    polling = ("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")

    for function in world.wiring.functions:
        queues = [mapping.queue_arn for mapping in world.wiring.mappings if mapping.function == function]
        assert roles.grants(function, "trigger") == {(action, queue) for action in polling for queue in queues}


def test_lambda_itself_may_keep_an_event_that_keeps_failing(world):
    [rule] = world.wiring.rules
    destination = AwsCall(rule.function, "sqs", "SendMessage", {"QueueUrl": world.cloud.queue_url(rule.failure_queue)})

    assert roles.denied([destination]) == []


def test_a_role_has_nothing_else_but_the_right_to_write_the_stacks_logs():
    stack = Stack(name=STACK)
    [logs] = stack.made("AWS::IAM::ManagedPolicy")["WriteLogs"]["PolicyDocument"]["Statement"]

    assert logs["Action"] == ["logs:CreateLogStream", "logs:PutLogEvents"]
    assert logs["Resource"].endswith(f"{STACK}-Logs")
    for role in stack.everywhere("AWS::IAM::Role").values():
        assert role["ManagedPolicyArns"] == [f"{STACK}-WriteLogs"]
        assert {policy["PolicyName"] for policy in role["Policies"]} <= {"code", "trigger"}


@pytest.mark.parametrize(
    ("call", "action"),
    [
        (("intake", "dynamodb", "Scan", {"TableName": TABLE}), "dynamodb:Scan"),
        (("intake", "dynamodb", "Query", {"TableName": TABLE, "IndexName": "due"}), "dynamodb:Query"),
        (
            ("intake", "dynamodb", "TransactWriteItems", {"TransactItems": [{"Delete": {"TableName": TABLE}}]}),
            "dynamodb:DeleteItem",
        ),
        (("intake", "sqs", "SendMessageBatch", {"QueueUrl": f"{QUEUE}-dead-letters"}), "sqs:SendMessage"),
        (("intake", "ssm", "GetParameter", {"Name": "/tidings/tidings-dev/twilio"}), "ssm:GetParameter"),
        (("sender-sms", "ssm", "PutParameter", {"Name": "/tidings/tidings-dev/twilio"}), "ssm:PutParameter"),
        (("sender-sms", "sesv2", "SendEmail", {}), "ses:SendEmail"),
    ],
)
def test_a_call_outside_a_role_is_denied(call, action):
    [denial] = roles.denied([AwsCall(*call)])

    assert denial.startswith(f"{call[0]} may not {action} on ")
