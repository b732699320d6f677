"""The library's messages without advice on options that the app does not have."""

import re

from shoal.common.advice import Advice


def for_the_app(message: str) -> str:
    for advice in Advice:
        wrapped = r"\s+".join(map(re.escape, advice.split()))  # a summary wraps its lines
        message = re.sub(rf"(\s+){wrapped}", advice.in_the_app and rf"\1{advice.in_the_app}", message)
    return message
