"""Every command, key and channel that a Redis user must be allowed."""

from jazz_workers.store.redis.keys import Key, full_key

#: The commands that take a key, by how many arguments must follow it.
_ON_A_KEY = {
    0: "DECR DEL EXISTS GET GETDEL GETEX HGETALL HKEYS HLEN HVALS INCR LLEN LPOP MGET PERSIST PTTL RPOP SCARD SMEMBERS "
    "SPOP STRLEN TYPE UNLINK XLEN ZCARD ZPOPMIN",
    1: "APPEND BRPOP EXPIRE HDEL HEXISTS HGET HMGET HSTRLEN INCRBY LINDEX LPUSH PEXPIRE PEXPIREAT RPUSH SADD SET "
    "LPOS SISMEMBER SREM SSCAN XDEL ZMSCORE ZRANK ZREM ZSCAN ZSCORE",
    2: "HINCRBY HSET HSETNX LRANGE LREM LTRIM XRANGE XREVRANGE XTRIM ZADD ZCOUNT ZINCRBY ZRANGE ZRANGEBYSCORE "
    "ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE",
    3: "XADD",
}
_ON_NO_KEY = ("PING", "TIME", "MULTI", "EXEC", "UNSUBSCRIBE", "PUBSUB NUMSUB", "SCRIPT LOAD 0", "EVAL 0 0")
_CHANNELS = (Key.live, Key.ending, Key.presence, Key.new_mail)


def sample_commands(namespace: str) -> list[list[str]]:
    """Return a use of each command, each key and each channel, for Redis to say whether it would allow it.

    Each must have a legal number of arguments: Valkey 9.1 crashes when it is asked about a command with too few.
    """

    def sample(key: Key) -> str:
        return full_key(namespace, key, *["ID"] * key.value.count("%s"))

    commands = [command.split() for command in _ON_NO_KEY]
    commands.append(["RENAME", sample(Key.run), sample(Key.run)])
    for channel in _CHANNELS:
        commands += [["PUBLISH", sample(channel), "0"], ["SUBSCRIBE", sample(channel)]]
    for arguments, names in _ON_A_KEY.items():
        commands += [[name, sample(Key.run), *["0"] * arguments] for name in names.split()]
    # HINCRBY needs the rights both to read a key and to write it.
    return commands + [["HINCRBY", sample(key), "0", "0"] for key in Key if key not in _CHANNELS]
