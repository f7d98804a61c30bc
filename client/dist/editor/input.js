// What the keyboard, the clipboard and an input method do to a sheet.
import { overlap } from "./block.js";
import { shifted } from "./typist.js";
const RUNS = "application/x-ship-text";
export class Input {
    /** While there is one, drawing would break off the composition. */
    loan;
    #editor;
    constructor(editor) {
        this.#editor = editor;
        const { element } = editor.sheet;
        element.addEventListener("beforeinput", (event) => this.#beforeInput(event));
        element.addEventListener("keydown", (event) => this.#keyDown(event));
        element.addEventListener("compositionstart", () => this.#compose());
        element.addEventListener("compositionend", () => this.#takeBack());
        // An extension may write with no warning.
        element.addEventListener("input", (event) => {
            const selection = getSelection();
            if (event.isComposing || this.loan || !selection?.focusNode)
                return;
            this.#lend(editor.sheet.around([selection.focusNode, selection.focusOffset]), Infinity);
            this.#takeBack();
        });
        for (const type of ["copy", "cut"])
            element.addEventListener(type, (event) => this.#copy(event));
        element.addEventListener("paste", (event) => {
            event.preventDefault();
            editor.edit((typist) => paste(typist, event.clipboardData));
        });
        element.addEventListener("dragstart", (event) => event.preventDefault());
    }
    #beforeInput(event) {
        const { inputType, data, dataTransfer } = event;
        if (this.loan || !event.cancelable)
            return;
        event.preventDefault();
        this.#editor.edit((typist, history) => {
            const [from, to] = this.#rangeOf(event, typist.range);
            const [, verb, what = ""] = /^([a-z]+)(.*)/.exec(inputType) ?? [];
            const text = /^(Paragraph|LineBreak)$/.test(what) ? "\n" : (data ?? dataTransfer?.getData("text/plain"));
            if (verb === "insert" && text)
                typist.type(text, [from, to]);
            if (verb === "delete")
                typist.erase(from, to, what.endsWith("Forward"));
            if (verb === "format" && /^(Bold|Italic|Underline)$/.test(what))
                typist.toggle(what.toLowerCase());
            if (verb === "history")
                turn(typist, history, what === "Undo" ? "undo" : "redo");
        });
    }
    /** The browser takes a block that it has not laid out for one character, so its word counts only within a block. */
    #rangeOf(event, selected) {
        const [{ sheet }, [target]] = [this.#editor, event.getTargetRanges()];
        if (!target)
            return selected;
        const start = [target.startContainer, target.startOffset];
        const end = [target.endContainer, target.endOffset];
        const [{ element }] = sheet.around(start);
        return element.contains(start[0]) && element.contains(end[0])
            ? [sheet.offsetAt(start), sheet.offsetAt(end)]
            : selected;
    }
    /** The browser asks for an undo only if it has made an edit itself. */
    #keyDown(event) {
        const key = (event.ctrlKey || event.metaKey) && !event.altKey && !this.loan && event.key.toLowerCase();
        if (key !== "z" && key !== "y")
            return;
        event.preventDefault();
        this.#editor.edit((typist, history) => turn(typist, history, key === "y" || event.shiftKey ? "redo" : "undo"));
    }
    #compose() {
        let caret = 0;
        this.#takeBack();
        // With the selection gone, the browser keeps to one block.
        this.#editor.edit((typist) => {
            typist.put([]);
            caret = typist.head;
        });
        const found = this.#editor.sheet.find(caret);
        found[0].survey();
        this.#lend(found, caret);
    }
    #lend([block, start], caret) {
        block.isLent = block.isDirty = this.#editor.sheet.isDirty = true;
        this.loan = { block, start, drawn: block.drawn, caret, splices: [] };
    }
    #takeBack() {
        if (!this.loan)
            return;
        const { block, start, drawn, caret, splices } = this.loan;
        const now = block.read();
        const { head, tail } = overlap(drawn, now, caret - start);
        const [from, to] = [start + head, start + drawn.length - tail].map((offset) => splices.reduce(shifted, offset));
        this.loan = undefined;
        this.#editor.edit((typist) => {
            // What others have typed there meanwhile is not the input method's to replace.
            const isIntact = typist.source.text(from, to) === drawn.slice(head, drawn.length - tail);
            typist.type(now.slice(head, now.length - tail), [isIntact ? from : to, to]);
        });
    }
    #copy(event) {
        const runs = this.#editor.selected();
        if (!runs.length)
            return;
        event.preventDefault();
        event.clipboardData?.setData("text/plain", runs.map(this.#editor.label).join(""));
        event.clipboardData?.setData(RUNS, JSON.stringify(runs));
        if (event.type === "cut")
            this.#editor.edit((typist) => typist.put([]));
    }
}
/** Other programs' markup is never read. */
function paste(typist, clipboard) {
    const [runs, text] = [clipboard?.getData(RUNS), clipboard?.getData("text/plain")];
    if (runs)
        typist.put(JSON.parse(runs));
    else if (text)
        typist.type(text);
}
/** The caret goes to what has changed. */
function turn(typist, history, verb) {
    const stop = typist.source.watch(({ from, length }) => typist.select(from + length));
    history?.[verb]();
    stop();
}
