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
function match(value, cases) {
    return cases[value.state](value);
}
export const Synced = { match };
export const Entry = { match };
