"""Whether a function's result is needed. If not, LLVM drops it and all the code that gives it."""

from wavecc.llvm import edits
from wavecc.llvm.values import Function, Instruction, Opcode, Value


def may_be_used(function: Function) -> bool:
    """Returns False only if callers at most return the result, and theirs ignore it."""
    pending, seen = [function], {function}
    while pending:
        for user in (user for call in pending.pop().call_sites() for user in call.users()):
            caller = Instruction(user).function
            if Instruction(user).opcode != Opcode.RETURN:
                return True
            if caller not in seen:
                seen.add(caller)
                pending.append(caller)
    return False


def unused_fields(function: Function) -> list[int]:
    """Returns those of an optimised function's result that no call surely needs.

    LLVM judges each field of an aggregate alone. Any other result counts as one field.
    """
    unused = set(range(edits.fields_of_result(function)))
    for user in (Instruction(user) for call in function.call_sites() for user in call.users()):
        fields = {edits.field_of(user)} if user.opcode == Opcode.EXTRACT_VALUE else set(unused)
        if fields & unused and _has_effect(user):
            unused -= fields
    return sorted(unused)


def _has_effect(first: Instruction) -> bool:
    pending: list[Value] = [first]
    seen = set(pending)
    while pending:
        user = Instruction(pending.pop())
        if user.opcode != Opcode.RETURN and not _only_computes(user):
            return True
        sources = user.function.call_sites() if user.opcode == Opcode.RETURN else [user]
        following = {later for source in sources for later in source.users()} - seen
        seen |= following
        pending += following
    return False


def _only_computes(user: Instruction) -> bool:
    """Returns whether it may go once nothing needs its own result."""
    if user.type.is_void or user.opcode in (Opcode.COMPARE_EXCHANGE, Opcode.ATOMIC_UPDATE):
        return False
    return not user.is_call or (isinstance(user.callee, Function) and bool(user.callee.intrinsic))
