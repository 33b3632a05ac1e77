"""Accepts notifications. It is apart from the rest of the API so that it starts quickly and can do little else."""

from typing import Any

from tidings.cold_start import loading

with loading():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from tidings.web import intake
    from tidings.web.first_request import preparing_meanwhile
    from tidings.web.serve import serve


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return preparing_meanwhile(lambda: serve(intake.routes, event))
