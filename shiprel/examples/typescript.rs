//! Prints the protocol's messages as TypeScript, for the client.

fn main() {
    print!("{}", shiprel::protocol::messages::typescript());
}
