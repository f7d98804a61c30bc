/** Thrown at the call, before anything is shown, stored or sent. */
export class InvalidArgument extends TypeError {
    name = "InvalidArgument";
    /** The constraint that the arguments would break, if that is the cause. */
    constraint;
    constructor(message, constraint) {
        super(message);
        this.constraint = constraint;
    }
}
/** A call that gave no result, or a write that is not available now. */
export class CallFailed extends Error {
    name = "CallFailed";
    failure;
    constructor(failure) {
        super(failure.message);
        this.failure = failure;
    }
}
function match(value, cases) {
    return cases[value.state](value);
}
export const Synced = { match };
export const Entry = { match };
