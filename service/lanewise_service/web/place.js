// Which draft a tab is on. Its address is a link to that, and each entry of its history names its own draft.

import { Draft, fieldsOf, fragmentOf } from "./drafts.js";

// Past about this, browsers refuse an address or drop its entry's state.
const LONGEST_FRAGMENT = 1_000_000;

const draftAt = ({ id, fragment }) => {
  const fields = fieldsOf(fragment ?? "");
  return Draft.stored(id) ?? (fields && Draft.of(fields));
};

/** The draft of this entry or link; else what the tab last showed; else the newest of any tab. */
export function current() {
  const last = JSON.parse(sessionStorage.getItem("place"));
  return draftAt({ id: history.state?.id, fragment: location.hash }) ?? draftAt(last ?? {}) ?? Draft.all()[0] ?? null;
}

/** Browsers ration these calls, so the address may lag behind the typing. The stored draft does not. */
export function record({ id, fields }, { push = false } = {}) {
  const whole = fragmentOf(fields);
  const fragment = whole.length <= LONGEST_FRAGMENT ? whole : "#";
  if (push) history.pushState({ id }, "", fragment);
  else history.replaceState({ id }, "", fragment);
  sessionStorage.setItem("place", JSON.stringify(id === null ? { fragment } : { id }));
}

export const isRecorded = ({ id }) => (history.state?.id ?? null) === id;
