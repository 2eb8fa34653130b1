// What the browser keeps. The token is sent as a header and is in no cookie, so no other site can act with it.

export const token = {
  get: () => localStorage.getItem("token"),
  set: (value) => localStorage.setItem("token", value),
  forget: () => localStorage.removeItem("token"),
};

const thisPage = new Map();

/** Texts that last as long as this tab. One that the browser has no room for lasts until a reload. */
export const tab = {
  get: (name) => thisPage.get(name) ?? sessionStorage.getItem(name),
  set(name, value) {
    thisPage.set(name, value);
    try {
      sessionStorage.setItem(name, value);
    } catch {
      sessionStorage.removeItem(name);
    }
  },
  forget(name) {
    thisPage.delete(name);
    sessionStorage.removeItem(name);
  },
  /** Forget all that someone else has left here. */
  belongsTo(person) {
    if (tab.get("person") !== person) tab.forgetAll();
    tab.set("person", person);
  },
  forgetAll() {
    thisPage.clear();
    sessionStorage.clear();
  },
};
