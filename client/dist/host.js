// Everything that the client does to the world goes through these, so a test can be the world.
export {};
