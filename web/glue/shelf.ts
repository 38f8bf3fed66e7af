import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import { uniqueName } from "./site";

interface Contents {
  title: string;
  /** One that is not is only an opened example, file or link, and may be dropped. */
  isEdited: boolean;
  /** Rust's own type, which carries its version. */
  saved: unknown;
  keys: string[];
}

/** What the page says of the open piece of work. `work` names it within this visit. */
interface Update extends Contents {
  work: string;
  edition: number;
}

interface Work extends Contents {
  id: string;
  time: number;
  /** The user's own name for it. */
  name?: string;
  /** Another after each change of the project. */
  stamp?: string;
}

/** The record that a piece of work goes to, as this tab last saw it. */
interface Claim extends Pick<Work, "id" | "stamp" | "isEdited"> {
  edition?: number;
  isDeleted?: boolean;
}

type Kept = Blob | ArrayBuffer;

interface Schema extends DBSchema {
  works: { key: string; value: Work };
  files: { key: string; value: Kept };
}

const MOST_UNEDITED = 8;
const TAB = uniqueName();
let opening: Promise<IDBPDatabase<Schema>> | undefined;

function database(): Promise<IDBPDatabase<Schema>> {
  return (opening ??= openDB<Schema>("tilescope", 1, {
    upgrade(empty) {
      empty.createObjectStore("works", { keyPath: "id" });
      empty.createObjectStore("files");
    },
  }));
}

/** A browser may close the database unasked, as Safari does in a background tab. So what fails is tried once more, on a new connection. */
async function withReopening<T>(task: () => Promise<T>): Promise<T> {
  try {
    return await task();
  } catch {
    opening?.then((old) => old.close()).catch(() => {});
    opening = undefined;
    return task();
  }
}

const latestFirst = (works: Work[]): Work[] => works.toSorted((a, b) => b.time - a.time);

/** Each tab holds a lock that names its open record. Without HTTPS there are none, and stamps alone guard the records. */
async function openElsewhere(): Promise<Set<string>> {
  const locks = await navigator.locks?.query().catch(() => undefined);
  const names = (locks?.held ?? []).map(({ name }) => (name ?? "").split(" "));
  return new Set(names.filter(([owner, , tab]) => owner === "tilescope" && tab !== TAB).map(([, id]) => id));
}

/**
 * The work that is saved in the browser: one record for each piece. Work that is changed while another tab has it
 * open, or has changed it, goes on in a new record, so two tabs never overwrite each other.
 */
export class Shelf {
  /** Called once, when the next piece of work to be opened has been saved. */
  onNewWork?: () => void;

  private readonly claims = new Map<string, Claim>();
  private openId?: string;
  private unlock?: () => void;
  private writing: Promise<unknown> = Promise.resolve();
  private waiting?: Update;
  private hasAskedToPersist = false;

  constructor(private readonly files: Map<string, Blob>) {}

  /** What this tab last showed, or else the latest work of any tab. */
  async restore(): Promise<unknown> {
    const works = await this.list();
    const work = works.find(({ id }) => id === sessionStorage.getItem("tilescope.work")) ?? works.at(0);
    return work && this.load(work.id);
  }

  list(): Promise<(Work & { isOpen: boolean })[]> {
    return this.inTurn(async () => latestFirst(await (await database()).getAll("works")).map((work) => ({ ...work, isOpen: work.id === this.openId })));
  }

  /** A record's contents, and what the page is to call that work when it saves it. */
  load(id: string): Promise<{ work: string; saved: unknown }> {
    return this.inTurn(async () => {
      const store = await database();
      const stored = await store.get("works", id);
      if (stored === undefined) throw new Error("another tab has deleted it");
      for (const key of stored.keys.filter((wanted) => !this.files.has(wanted))) {
        const file = await store.get("files", key);
        if (file !== undefined) this.files.set(key, new Blob([file]));
      }
      const known = [...this.claims].find(([, claim]) => claim.id === id && claim.stamp === stored.stamp);
      const work = known?.[0] ?? `saved ${uniqueName()}`;
      this.claims.set(work, { id, stamp: stored.stamp, isEdited: stored.isEdited, edition: 0 });
      return { work, saved: stored.saved };
    });
  }

  save(update: Update): Promise<void> {
    this.waiting = update;
    // A newer state of the same work makes this one pointless.
    return this.inTurn(async () => (this.waiting !== update && this.waiting?.work === update.work ? undefined : this.writeEitherWay(update)));
  }

  /** A work with a name is kept like one that is edited. */
  rename(id: string, name: string): Promise<void> {
    return this.inTurn(async () => {
      const { store, done } = (await database()).transaction("works", "readwrite");
      const stored = await store.get(id);
      await Promise.all([done, stored && store.put({ ...stored, name: name.trim() || undefined, isEdited: true })]);
    });
  }

  remove(id: string): Promise<void> {
    return this.inTurn(async () => {
      await this.sweep((work) => work.id === id);
      for (const claim of this.claims.values()) claim.isDeleted ||= claim.id === id;
    });
  }

  private inTurn<T>(task: () => Promise<T>): Promise<T> {
    const outcome = this.writing.catch(() => {}).then(() => withReopening(task));
    this.writing = outcome;
    return outcome;
  }

  /** Safari's private windows refuse a Blob, and Chromium a large ArrayBuffer. */
  private async writeEitherWay(update: Update): Promise<void> {
    try {
      await this.write(update, this.files);
    } catch (fault) {
      const own = [...this.files].filter(([key]) => update.keys.includes(key));
      const buffers = await Promise.all(own.map(async ([key, file]) => [key, await file.arrayBuffer()] as const));
      await this.write(update, new Map(buffers)).catch(() => Promise.reject(fault));
    }
  }

  private async write({ work, edition, ...contents }: Update, held: ReadonlyMap<string, Kept>): Promise<void> {
    const known = this.claims.get(work);
    const claim = known ?? { id: uniqueName(), isEdited: false };
    const isChanged = edition !== claim.edition;
    const left = this.openId;
    const elsewhere = isChanged || left !== claim.id ? await openElsewhere() : new Set();

    const transaction = (await database()).transaction(["works", "files"], "readwrite");
    const works = transaction.objectStore("works");
    const files = transaction.objectStore("files");
    const stored = await works.get(claim.id);
    const isOvertaken = stored !== undefined && stored.stamp !== claim.stamp;
    if (!isChanged && (isOvertaken || claim.isDeleted)) return this.markOpen(claim.id);
    const forks = isChanged && (isOvertaken || elsewhere.has(claim.id));
    const id = forks ? uniqueName() : claim.id;
    const stamp = isChanged ? uniqueName() : claim.stamp;
    const isEdited = contents.isEdited || claim.isEdited || stored?.isEdited === true;
    const name = stored?.name && (forks ? `${stored.name} (copy)` : stored.name);
    const keep = async (key: string, file?: Kept): Promise<unknown> => file && ((await files.getKey(key)) ?? files.put(file, key));
    // The record comes last, so that it is never stored without its files.
    const keeping = Promise.all(contents.keys.map((key) => keep(key, held.get(key))));
    await Promise.all([transaction.done, keeping.then(() => works.put({ ...contents, id, stamp, isEdited, name, time: Date.now() }))]);
    // Otherwise a browser that is short of space may evict it. The answer changes nothing here.
    if (isEdited && !this.hasAskedToPersist) navigator.storage?.persist?.().catch(() => {});
    this.hasAskedToPersist ||= isEdited;
    this.claims.set(work, { id, stamp, isEdited, edition });
    this.markOpen(id);

    if (known === undefined) {
      this.onNewWork?.();
      this.onNewWork = undefined;
    }
    if (left === id && stored?.keys.every((key) => contents.keys.includes(key))) return;
    // Format 1 could mark changed work as unedited, and has no stamps.
    const isIdle = (other: Work): boolean => !other.isEdited && other.stamp !== undefined && other.id !== id && !elsewhere.has(other.id);
    await this.sweep((other, all) => isIdle(other) && (other.id === left || all.filter(isIdle).indexOf(other) >= MOST_UNEDITED));
  }

  private markOpen(id: string): void {
    if (id === this.openId) return;
    this.openId = id;
    this.unlock?.();
    const { promise, resolve } = Promise.withResolvers<void>();
    this.unlock = resolve;
    navigator.locks?.request(`tilescope ${id} ${TAB}`, () => promise).catch(() => {});
    sessionStorage.setItem("tilescope.work", id);
  }

  /** Deletes some works, and the files that no other needs. */
  private async sweep(isDoomed: (work: Work, all: Work[]) => boolean): Promise<void> {
    const transaction = (await database()).transaction(["works", "files"], "readwrite");
    const works = transaction.objectStore("works");
    const files = transaction.objectStore("files");
    const all = latestFirst(await works.getAll());
    const doomed = all.filter((work) => isDoomed(work, all));
    const needed = new Set(all.filter((work) => !doomed.includes(work)).flatMap((work) => work.keys));
    const unneeded = (await files.getAllKeys()).filter((key) => !needed.has(key));
    await Promise.all([transaction.done, ...doomed.map((work) => works.delete(work.id)), ...unneeded.map((key) => files.delete(key))]);
  }
}
