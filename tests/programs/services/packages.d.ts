declare module "better-sqlite3";
declare module "express";
declare module "ioredis";
declare module "mysql2/promise";
declare module "pg";
declare module "redis";
