"""Sends alerts as Standard Webhooks: signed, and tried again until one is taken."""

import asyncio
import base64
import hmac
import json
import secrets
import time

import httpx

from autocontext.monitors.records import Alert, Monitor, Monitors

SECRET_PREFIX = "whsec_"
SECONDS = 10
PAUSES = (2, 10, 60, 300, 1800, 7200, 28800)


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


async def deliver_due(monitors: Monitors) -> None:
    async def deliver(alert: Alert) -> None:
        monitor = monitors.get(alert.monitor)
        trouble = await _send(monitor, alert) if monitor else ""
        again = trouble and alert.attempts < len(PAUSES)
        delivery = f"{'will try again' if again else 'gave up'}: {trouble}" if trouble else "delivered"
        if monitor:
            monitors.change(
                alert,
                attempts=alert.attempts + 1,
                delivery=delivery,
                due=time.time() + PAUSES[alert.attempts] if again else None,
            )

    await asyncio.gather(*map(deliver, monitors.claim_due(3 * SECONDS)))


async def _send(monitor: Monitor, alert: Alert) -> str:
    """What went wrong, if anything. It never holds the address, which may be a secret."""
    facts = {"monitor": monitor.name, "subject": alert.subject, "message": alert.message, "action": alert.action}
    body, sent = json.dumps({"type": f"monitor.{monitor.on}", "timestamp": alert.at, "data": facts}), int(time.time())
    key = base64.b64decode(monitor.secret.removeprefix(SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{alert.id}.{sent}.{body}".encode(), "sha256")).decode()
    headers = {
        "webhook-id": alert.id,
        "webhook-timestamp": str(sent),
        "webhook-signature": f"v1,{signature}",
        "content-type": "application/json",
    }
    try:
        async with (
            asyncio.timeout(SECONDS),
            httpx.AsyncClient(timeout=None) as http,
            http.stream("POST", monitor.webhook, content=body, headers=headers) as answer,
        ):
            return "" if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, TimeoutError) as error:
        return type(error).__name__
