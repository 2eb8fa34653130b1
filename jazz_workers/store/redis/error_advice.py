"""What an operator can do about an error from Redis, or from the way to it."""

from jazz_workers.config.redis_address import Address

#: The first whose words are in the error applies.
_CURES = {
    "MISCONF": "It cannot write to its disk: free some space there, and it goes on by itself",
    "DB index": "Use database 0 in JAZZ_REDIS_URL, on a server with cluster mode disabled",
    "mismatch, certificate is not valid": "Use a name that its certificate has, or add ssl_check_hostname=false",
    "certificate has expired": "Renew its certificate",
    "certificate verify failed": "Give the certificate of its authority as ssl_ca_certs in JAZZ_REDIS_URL",
    "certificate required": "Give ssl_certfile and ssl_keyfile in JAZZ_REDIS_URL",
}
_HUNG_UP = ("reset by peer", "closed by server", "Connection lost")


def with_cure(error: Exception, address: Address) -> str:
    """Return the error's message, followed by its cure if we know one."""
    said = str(error).rstrip(".") or "no reply"
    for words, cure in _CURES.items():
        if words in said:
            return f"{said}. {cure}"
    if address.hosts and address.tls is None and any(words in said for words in _HUNG_UP):
        return f"{said}. If it expects TLS, begin JAZZ_REDIS_URL with {'sentinels' if address.master else 'rediss'}://"
    return said
