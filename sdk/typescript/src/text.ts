// These rules are the router's own, so a handler reads the text that the router's classifier read.

import { firstText, isList, isObject, membersOf } from "./json.js";

const QUESTION_FIELDS = ["question", "text", "query", "message", "content", "input", "prompt"];
/** OpenAI's Responses API has its messages in "input", and Gemini in "contents". */
const CHAT_FIELDS = ["messages", "input", "contents"];
const USER_ROLES = ["user", "human"];
const OTHER_ROLES = ["system", "developer", "assistant", "ai", "model", "tool", "function"];

/** Gives a request's text: its question field, else the last user message of its chat, else all its strings. */
export function questionOf(payload: unknown): string {
  return wordsOf(payload) ?? stringsOf(payload).join(" ");
}

/** Gives what a person wrote, or else the payload's JSON, as the router's history has it. */
export function promptOf(payload: unknown): string {
  return firstText(payload, wordsOf(payload)) ?? JSON.stringify(payload ?? null);
}

/** Gives the answer or question that an agent wrote. It is empty for a payload that holds only data. */
export function answerOf(payload: unknown): string {
  const { answer, reply, response } = membersOf(payload);
  return firstText(answer, reply, response, wordsOf(payload), payload) ?? "";
}

function wordsOf(payload: unknown): string | undefined {
  const members = membersOf(payload);
  const question = firstText(...QUESTION_FIELDS.map((name) => members[name]));
  return question ?? CHAT_FIELDS.map((name) => lastUserText(members[name])).find((text) => text !== undefined);
}

/** Passes over a message that holds only an image or a tool's result. It gives undefined for what is no chat. */
function lastUserText(list: unknown): string | undefined {
  if (!isList(list) || list.length === 0) {
    return undefined;
  }
  const written = list.filter((message) => USER_ROLES.includes(roleOf(message))).map(messageText);
  const isChat = list.map(roleOf).every((role) => USER_ROLES.includes(role) || OTHER_ROLES.includes(role));
  return written.findLast((text) => text.trim() !== "") ?? (isChat ? "" : undefined);
}

/** LangChain calls a message's role its "type". */
function roleOf(message: unknown): string {
  const { role, type } = membersOf(message);
  return (firstText(role ?? type) ?? "").trim().toLowerCase();
}

function messageText(message: unknown): string {
  const { content, parts, text } = membersOf(message);
  return [content ?? parts ?? text]
    .flat()
    .map((part) => firstText(isObject(part) ? part.text : part))
    .filter((words) => words !== undefined)
    .join("\n");
}

function stringsOf(value: unknown): string[] {
  if (typeof value === "string") {
    return [value];
  }
  return isList(value) || isObject(value) ? Object.values(value).flatMap(stringsOf) : [];
}
