// A spot says where an element is in a way that holds from one drawing of a page to the next: by its row, which has a
// data-row, and within the row by its data-key, address or name.

/** @typedef {{row?: string, name: string, nth: number}} Spot */

/** @param {Element} element */
function nameOf(element) {
  if (element.matches("[data-row]")) return "row";
  const given = ["data-key", "href", "name", "aria-label"].map((name) => element.getAttribute(name)).find(Boolean);
  return `${element.tagName} ${given ?? (element.matches("button") ? element.textContent : element.classList[0])}`;
}

/** @param {Element} root */
export const rowsIn = (root) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll("[data-row]")]);

/**
 * @param {Element} root
 * @param {string} [key]
 */
function rowIn(root, key) {
  if (key === undefined) return root;
  return root.getAttribute("data-row") === key ? root : root.querySelector(`[data-row="${CSS.escape(key)}"]`);
}

/**
 * @param {Element} scope
 * @param {string} name
 */
const namesakes = (scope, name) => [...scope.querySelectorAll(name.split(" ")[0])].filter((e) => nameOf(e) === name);

/**
 * @param {Element} element
 * @param {Element} root
 * @returns {Spot}
 */
export function spotOf(element, root) {
  const closest = element.closest("[data-row]");
  const row = root.contains(closest) ? closest : null;
  const name = nameOf(element);
  return { row: row?.getAttribute("data-row") ?? undefined, name, nth: namesakes(row ?? root, name).indexOf(element) };
}

/**
 * @param {Spot} spot
 * @param {Element} root
 */
export function elementAt({ row, name, nth }, root) {
  const scope = rowIn(root, row);
  const found = name === "row" ? scope : scope && namesakes(scope, name)[nth];
  return /** @type {HTMLElement | undefined} */ (found ?? undefined);
}

/**
 * Focuses an element, even one that the Tab key does not stop at.
 * @param {Element} element
 */
export function focusOn(element) {
  if (!(element instanceof HTMLElement)) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * Gives a function that does to an element's successor what the reader has done to it, or nothing if there is nothing.
 * @param {Element} element
 * @returns {((successor: HTMLElement) => void) | undefined}
 */
function stateOf(element) {
  if (element instanceof HTMLDetailsElement) {
    const { open } = element;
    return (successor) => successor.parentElement?.toggleAttribute("open", open);
  }
  const { scrollTop, scrollLeft } = element;
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    const { value, selectionStart, selectionEnd } = element;
    const typed = value !== element.defaultValue && { value };
    const caret = selectionStart !== null && { selectionStart, selectionEnd };
    return (successor) => Object.assign(successor, typed, caret, { scrollTop, scrollLeft });
  }
  if (scrollTop || scrollLeft) return (successor) => successor.scrollTo(scrollLeft, scrollTop);
  return undefined;
}

/**
 * Notes the reader's place in a part of the page, to bring it back in the next drawing of that part.
 * @param {Element} root
 */
export function placeIn(root) {
  const states = [...root.querySelectorAll("*")].flatMap((element) => {
    const apply = stateOf(element);
    // A <details> is known by its summary.
    const known = element.matches("details") ? element.firstElementChild : element;
    return apply && known ? [{ spot: spotOf(known, root), apply, isField: known.matches("input, textarea") }] : [];
  });
  const active = document.activeElement;
  const focus = active && root.contains(active) ? spotOf(active, root) : undefined;
  const byKeyboard = active?.matches(":focus-visible");
  const restoring = (/** @type {typeof states} */ some) => (/** @type {Element} */ drawing) => {
    for (const { spot, apply } of some) {
      const successor = elementAt(spot, drawing);
      if (successor) apply(successor);
    }
  };
  return {
    restore: restoring(states),
    /** Restores all but typed text. On a later visit, a field shows what the address or a draft says. */
    unfold: restoring(states.filter(({ isField }) => !isField)),
    /**
     * If what had the focus is gone, the keyboard stays at its row. It never passes to another button.
     * @param {Element} drawing
     */
    refocus(drawing) {
      const successor = focus && (elementAt(focus, drawing) ?? (byKeyboard && (rowIn(drawing, focus.row) ?? drawing)));
      if (successor) focusOn(successor);
    },
  };
}
