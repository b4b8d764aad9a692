// Keep a value for reloads and other tabs, or where storage is blocked or full, for this page alone.

export function kept(key) {
  let fallback = null;
  return {
    get() {
      try {
        return fallback ?? localStorage.getItem(key);
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        localStorage.setItem(key, value);
      } catch {
        fallback = value;
      }
    },
  };
}
